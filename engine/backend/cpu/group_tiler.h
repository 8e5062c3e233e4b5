#pragma once

#include "engine/backend/cpu/rules.h"
#include "engine/schedule/fuse_in_tile.h"

namespace runnel::cpu {

/// One parallel region of a sketch's restatement.
struct GroupPlan {
  Group written;  ///< The stages of the computation as it was written.
  Group stages;   ///< With those that the restatement added.
  std::map<std::string, StagePlan> plans{};
  std::set<std::string> copies{};  ///< The stages that only transpose or pad an operand. They have no plan.
  std::vector<Axis> rows{};        ///< See `rows_of`.
  std::optional<WinogradForm> winograd{};  ///< Of the host.
  std::vector<ScaledForm> scaled{};  ///< Of its products. A lone one's input is prepared before it starts.
};

/// The axes along which a group without reuse can run row by row, so that its temporaries stay in the nearest
/// cache. Empty if it has none, or a row would not fit a thread's scratch memory.
std::vector<Axis> rows_of(const Computation& computation, const Group& group);

/// Gives the host its work items, and computes the other stages inside those.
void tile_group(Sketch& sketch, const Computation& original, GroupPlan& group, const InstructionSet& isa);

}  // namespace runnel::cpu
