#pragma once

#include "engine/tensor/computation.h"

/// Restatements that give a reduction its operands in the order in which it wants them.
namespace runnel {

std::vector<Axis> axes_in_turn(std::initializer_list<std::vector<Axis>> lists);

/// Adds `stage` just before `reader`. Its target is a new tensor with a dimension for each axis, and about
/// that name.
Stage& add_stage_before(Computation& computation, const std::string& reader, const std::string& name,
                        Stage stage, DataType type, Role role = Role::Temporary);

/// Has the reduction of `reader` take `operand` from a stage just before it, and returns that one's name. It
/// has a dimension for each axis that moves the operand, with `last_axis` last.
std::string read_through_copy(Computation& computation, const std::string& reader, const Access& operand,
                              const std::string& last_axis, DataType type);

}  // namespace runnel
