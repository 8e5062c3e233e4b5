#include "engine/loops/passes/editing.h"

namespace runnel::passes {

// From the inside out, each serial loop may unroll into the room that the loops inside it leave.
void limit_unrolling(LoopNest& nest, const Placement& placement, const PlacedStage& stage) {
  // More would save no overhead, and the compiler's time grows with the square of the loads in a row.
  constexpr int kMaxTurns = 32;
  if (!stage.scheduled->unroll_limit) return;
  const std::vector<Cursor> path = path_of(nest, stage);
  Formula statements = 1;
  Formula turns = 1;
  for (size_t position = stage.loops.size(); position-- > stage.accumulate_from;) {
    const auto is_here = [&](const PlacedStage& other) { return other.is_computed_at(stage, position); };
    if (std::ranges::any_of(placement.stages(), is_here)) return;
    Counter& counter = path[position].loop().counters.front();
    if (stage.loops[position].kind == LoopKind::Serial) {
      const Formula room =
          min(floor_div(*stage.scheduled->unroll_limit, statements), floor_div(kMaxTurns, turns));
      counter.unroll = min(at_largest(counter.extent), max(room, 1));
      turns *= at_largest(counter.extent);
    }
    statements *= at_largest(counter.extent);
  }
}

}  // namespace runnel::passes
