#pragma once

#include <unordered_map>

#include "engine/formula/formula.h"

namespace runnel {

/// The name of an operator, as printed and as stored: "+", "min", "ceil_div".
std::string_view op_name(Op op);

/// Parts that print as a name instead of in full.
using FormulaNames = std::unordered_map<Formula, std::string>;

/// Infix text. The formula itself is always spelled out, even if `names` has it.
std::string to_string(const Formula& formula, const FormulaNames& names = {});

/// Names the long parts of `formulas`, so that each formula and each part prints in about one line. Features
/// share so much that printing them in full would take megabytes. A part is named after the first formula
/// that has it, as in l1_traffic_2, if that has a `given` name.
FormulaNames name_long_parts(std::span<const Formula> formulas, FormulaNames given = {});

/// The named parts that printing `formula` refers to, directly or not, nearest first.
std::vector<Formula> named_parts(const Formula& formula, const FormulaNames& names);

}  // namespace runnel
