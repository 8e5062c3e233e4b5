#include "engine/loops/passes/editing.h"
#include "engine/support/error.h"

namespace runnel::passes {

// The operands of one part are then dead before those of the other are loaded.
void add_in_turn(LoopNest& nest, const Placement& /*placement*/, const PlacedStage& stage) {
  if (!stage.scheduled->adds_in_turn) return;
  const std::vector<Cursor> path = path_of(nest, stage);
  size_t tile_from = stage.loops.size();
  const auto is_in_tile = [](const Loop& loop) {
    return loop.in_registers() && !loop.counters.front().reduces;
  };
  while (tile_from > 0 && is_in_tile(stage.loops[tile_from - 1])) --tile_from;
  Block second{*path[tile_from].at};
  auto& first = std::get<Store>(path.back().at->node);
  const Value term = first.value;
  ensure(term.op() == ValueOp::Add && first.reducer == Reducer::Sum, "only a sum of sums is added in turn");
  first.value = term[0];
  for_each<Store>(second, [&](Store& store) {
    store.label = stage.label("update_rest");
    store.value = term[1];
  });
  path[tile_from].block->insert(path[tile_from].at + 1, second.front());
}

}  // namespace runnel::passes
