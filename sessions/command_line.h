#pragma once

#include "sessions/settings.h"

namespace runnel {

/// `word`, in quotes if a shell needs them.
std::string for_shell(const std::string& word);

/// The `runnel tune` command that does the same, quoted for a POSIX shell. Defaults are left out.
std::string command_line(const SessionRequest& request, const TuneSettings& settings);

}  // namespace runnel
