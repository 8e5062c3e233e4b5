#pragma once

#include <nlohmann/json_fwd.hpp>

#include "engine/schedule/sketch.h"

/// A sketch as data, which is lowered without the rule that made it; docs/formats.md describes the form.
namespace runnel {

nlohmann::json sketch_to_json(const Sketch& sketch);
/// Throws `InputError` if `stored` is malformed, or has a step or a field that this release lacks.
Sketch sketch_from_json(const nlohmann::json& stored);

/// Sixteen hex digits that two sketches share if they have the same steps and the same restatement. Equal
/// knobs then give equal loops.
std::string sketch_key(const Sketch& sketch);
std::string stored_sketch_key(const nlohmann::json& stored);

}  // namespace runnel
