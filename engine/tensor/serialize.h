#pragma once

#include <nlohmann/json_fwd.hpp>

#include "engine/formula/stored_form.h"
#include "engine/tensor/computation.h"

namespace runnel {

/// The stored form of a computation; docs/formats.md describes it.
nlohmann::json computation_to_json(const Computation& computation);
/// Throws `InputError`, or one of the JSON library's exceptions, if `stored` is not a valid computation.
Computation computation_from_json(const nlohmann::json& stored);
/// The same for a sketch's restatement, whose whole tiles may reach past a tensor. So it is not validated.
Computation restatement_from_json(const nlohmann::json& stored);

/// Sixteen hex digits that two computations share if their stored forms differ only in the names of tensors
/// and axes.
std::string computation_key(const Computation& computation);

}  // namespace runnel
