#pragma once

#include "engine/tensor/computation.h"

/// Restatements that give a reduction its operands in the order in which it wants them.
namespace runnel {

/// Has the reduction of `reader` take `operand` from a stage just before it. That has a dimension for each
/// axis that moves the operand, with `last_axis` last. `copy` gives its role, its type and the name that it
/// wants. Returns the name that it got.
std::string read_through_copy(Computation& computation, const std::string& reader, const Access& operand,
                              const std::string& last_axis, Tensor copy);

}  // namespace runnel
