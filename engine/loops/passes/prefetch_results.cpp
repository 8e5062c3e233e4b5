#include "engine/formula/rewrite.h"
#include "engine/loops/passes/editing.h"

namespace runnel::passes {

// The lines of the result, and of what its epilogue reads, then arrive during the tile's reduction.
void prefetch_results(LoopNest& nest, const Placement& placement, const PlacedStage& stage) {
  if (!stage.scheduled->prefetches_results) return;
  const std::vector<Cursor> path = path_of(nest, stage);
  std::vector<Loop> loops = stage.loops;
  for (size_t position = 0; position < loops.size(); ++position)
    loops[position].counters = path[position].loop().counters;
  std::vector<Loop> tile = tile_loops(loops, stage.accumulate_from);
  if (tile.empty() || tile.back().kind != LoopKind::Vector) return;
  const Counter lanes = tile.back().counters.front();
  tile.pop_back();
  const Stage& source = stage.scheduled->stage;
  Block fetches;
  for (const Access& access :
       loads_of(placement.resolve(stage, Value::load(source.target) + source.result))) {
    std::optional<LinearForm> form = linear_form(nest.offset_of(access), {lanes.var});
    // A work item has just written its own scratch memory.
    const Scope scope = nest.buffer(access.tensor).scope;
    if (scope != Scope::Constant && scope != Scope::Local && access.checked == 0 && form &&
        form->coefficients[lanes.var].is(1)) {
      fetches.push_back({Prefetch{access.tensor, form->offset, lanes.extent}});
    }
  }
  if (fetches.empty()) return;
  fetches = nested(tile, fetches);
  if (stage.first_reduction < stage.accumulate_from)
    fetches = in_panel(std::span(loops).first(stage.accumulate_from), Panel::Last, fetches, {});
  const auto [block, update] = path[stage.accumulate_from];
  block->insert(update - 1, fetches.begin(), fetches.end());  // Before the tile's start.
}

}  // namespace runnel::passes
