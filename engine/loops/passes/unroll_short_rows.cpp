#include "engine/loops/passes/passes.h"

namespace runnel::passes {

// Once a loop that only moves a few vectors is unrolled, their masks are known, and the loop costs nothing.
void unroll_short_rows(LoopNest& nest) {
  constexpr double kMaxVectors = 16;
  for (Region* region : nest.regions()) {
    for_each<Loop>(region->body, [](Loop& loop) {
      const Formula& trips = loop.counters.front().trips;
      if (loop.kind != LoopKind::Serial || loop.counters.size() > 1 || !trips.is_constant() ||
          trips.value() > kMaxVectors)
        return;
      bool moves = true;
      for_each<Loop>(loop.body, [&](const Loop& inner) { moves &= inner.kind == LoopKind::Vector; });
      for_each<Store>(loop.body, [&](const Store& store) { moves &= store.value.op() == ValueOp::Load; });
      if (moves) loop.kind = LoopKind::Unrolled;
    });
  }
}

}  // namespace runnel::passes
