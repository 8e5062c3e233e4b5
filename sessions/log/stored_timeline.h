#pragma once

#include <nlohmann/json_fwd.hpp>

#include "engine/deploy/timeline.h"

/// A timeline as a log stores it; docs/formats.md gives the form.
namespace runnel {

void to_json(nlohmann::json& json, const Timeline& timeline);
/// Throws `InputError` for a time or a position that cannot be.
void from_json(const nlohmann::json& json, Timeline& timeline);

}  // namespace runnel
