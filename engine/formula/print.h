#pragma once

#include <unordered_map>

#include "engine/formula/formula.h"

namespace runnel {

/// The name of an operator, as printed and as stored: "+", "min", "ceil_div".
std::string_view op_name(Op op);

/// Symbols that print as other words.
using FormulaNames = std::unordered_map<Formula, std::string>;

/// Infix text. With `names` it is for people: a product has a spaced sign, equal factors make a power, and
/// nested maxima are one.
std::string to_string(const Formula& formula, const FormulaNames& names = {});

/// Its operands, where a minimum of minima or a maximum of maxima is one list.
std::vector<Formula> arguments_of(const Formula& formula);

/// A base, and how often `formula` has it as a factor by repeated squaring.
std::pair<Formula, int> as_power(const Formula& formula);

}  // namespace runnel
