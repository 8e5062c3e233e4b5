#pragma once

#include "engine/backend/cpu/choices.h"
#include "engine/schedule/sketch.h"

namespace runnel::cpu {

/// How a stage shares its work items with others. By default it has them to itself.
struct Sharing {
  /// For the last stage of a group: the axes along which work items part, and the register tiles that one
  /// prefers to take.
  std::optional<std::map<std::string, int64_t>> item_tiles{};
  std::optional<ComputeAt> site{};  ///< For the group's other stages.
  std::set<std::string> boxes{};    ///< The tensors that the work item computes itself.
};

/// Gives a stage its multi-level tiling, and returns the loop over its work items.
std::string tile_stage(Sketch& sketch, const Computation& computation, const Stage& stage,
                       const CpuChoice& choice, const InstructionSet& isa, const Sharing& sharing = {});

}  // namespace runnel::cpu
