#pragma once

#include "engine/tensor/computation.h"

/// Restatements that give a reduction its operands in the order in which it wants them.
namespace runnel {

/// Adds a stage just before `reader` that stores `result` at each point of `axes`. `tensor` gives its role,
/// its type and the name that it wants.
Stage& add_stage_before(Computation& computation, const std::string& reader, Tensor tensor,
                        const std::vector<Axis>& axes, const Value& result);
/// Removes the stage and its tensor.
void remove_stage(Computation& computation, std::string name);

/// `value`, with the result of `producer` written out wherever it reads that.
Value with_inlined(const Value& value, const Computation& computation, const Stage& producer);
/// The same for a producer that may reduce, and that `value` reads once: a stage without a target or axes.
Stage with_computed(const Value& value, const Computation& computation, const Stage& producer);
/// Whether `read` is the only read of a small window's result, as of a depthwise layer or a pool, or of an
/// elementwise one. The stage `reader` can then compute what it reads.
bool can_compute_in_panel(const Computation& computation, const Stage& reader, const Access& read);

/// Has the reduction of `reader` take `operand` from a stage just before it. That has a dimension for each
/// axis that moves the operand, with `last_axis` last. `copy` gives its role, its type and the name that it
/// wants. Returns the name that it got.
std::string read_through_copy(Computation& computation, const std::string& reader, const Access& operand,
                              const std::string& last_axis, Tensor copy);

}  // namespace runnel
