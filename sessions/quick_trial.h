#pragma once

#include "sessions/records.h"

namespace runnel {

/// Reads a trial's line as `to_line` writes it, several times faster than a JSON parser. It gives nothing for
/// any other line, sound or not, and leaves that to `parse_record`.
std::optional<Trial> quick_trial(std::string_view line);

}  // namespace runnel
