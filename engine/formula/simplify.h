#pragma once

#include <optional>

#include "engine/formula/formula.h"

namespace runnel {

/// A simpler formula equal to `op(operands)`, if a local rule finds one. `Formula::make` calls this.
/// The rules assume finite values and divisors other than zero.
std::optional<Formula> simplify_node(Op op, std::span<const Formula> operands);

}  // namespace runnel
