#include "engine/loops/passes/editing.h"
#include "engine/support/error.h"

namespace runnel::passes {

void join_regions(LoopNest& nest, const Placement& /*placement*/, const PlacedStage& stage) {
  if (!stage.scheduled->joins_region) return;
  const auto own = std::ranges::find(nest.compute, stage.scheduled->name(), &Region::name);
  ensure(own != nest.compute.begin() && own != nest.compute.end(), "a stage has no region to join");
  Block *into = &std::prev(own)->body, *from = &own->body;
  if (!stage.loops.empty() && stage.loops.front().kind == LoopKind::Parallel) {
    auto *shared = std::get_if<Loop>(&into->front().node), *loop = std::get_if<Loop>(&from->front().node);
    const auto facts = [](const Counter& counter) {
      return std::tie(counter.var, counter.stride, counter.length);
    };
    ensure(shared != nullptr && loop != nullptr &&
               std::ranges::equal(shared->counters, loop->counters, {}, facts, facts),
           "only regions with the same work items can be joined");
    into = &shared->body;
    from = &loop->body;
  }
  *into = joined({*into, *from});
  nest.compute.erase(own);
}

}  // namespace runnel::passes
