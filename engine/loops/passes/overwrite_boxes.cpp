#include <ranges>

#include "engine/loops/passes/editing.h"

namespace runnel::passes {

// The last stage goes first, so that a box which lies over another takes along those that lie over it.
void overwrite_boxes(LoopNest& nest, const Placement& placement) {
  for (const PlacedStage& stage : std::views::reverse(placement.stages())) {
    const std::string& own = stage.scheduled->name();
    const std::string& dead = stage.scheduled->overwrites;
    if (dead.empty() || nest.buffer(dead).shape != nest.buffer(own).shape) continue;
    for (Region& region : nest.compute) {
      map_accesses(region.body, [&](Access access) {
        if (access.tensor == own) access.tensor = dead;
        return access;
      });
    }
    std::erase_if(nest.buffers, [&](const Buffer& buffer) { return buffer.name == own; });
  }
}

}  // namespace runnel::passes
