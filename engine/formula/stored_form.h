#pragma once

/// Formulas as JSON. Reading throws `InputError`, or one of the JSON library's exceptions.

#include <nlohmann/json.hpp>

#include "engine/formula/size.h"

namespace runnel {

nlohmann::json store_formula(const Formula& formula);
/// An index or an extent has whole numbers alone. A limit may also have fractions, logarithms and roots.
enum class Numbers : uint8_t { Whole, Real };
Formula read_formula(const nlohmann::json& stored, Numbers numbers = Numbers::Whole);

void to_json(nlohmann::json& stored, const Size& size);
void from_json(const nlohmann::json& stored, Size& size);

/// Names end up in generated source, so a stored one must be a plain identifier.
std::string identifier(const nlohmann::json& stored);
[[noreturn]] void refuse_operation(const std::string& name);

}  // namespace runnel
