#pragma once

#include "engine/backend/backend.h"
#include "engine/backend/cuda/hierarchy.h"

/// The GPU's sketch rules, and what they share.
namespace runnel::gpu {

/// Each is in the file of its name.
Backend::SketchRule tiles_rule, rows_rule, direct_rule;

// These schedule one stage of `sketch.restated` as a launch of its own.

/// Each thread computes a few results from global memory; if `in_runs`, adjacent ones.
void bind_directly(Sketch& sketch, const Stage& stage, const std::string& prefix, bool in_runs);
/// Without register tiles: some warps share each result of a long reduction, and else it is bound directly.
void bind_untiled(Sketch& sketch, const Stage& stage, const std::string& prefix);

/// Whether its last axis can be cut into runs of neighbours.
inline bool allows_runs(const Stage& stage) {
  return !stage.axes.empty() && stage.axes.back().extent % 2 == 0;
}

/// Whether the operands of a stage can go through shared memory, and gain by that.
bool can_stage(const Computation& computation, const Stage& stage);

void limit_unrolling(Sketch& sketch, const Stage& stage, const std::string& prefix, int64_t preferred = 64);

}  // namespace runnel::gpu
