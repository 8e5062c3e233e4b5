// A tile need not divide its axis, so the last one may be short: that is the tail. As they are built, loops
// simply stop early there. That does not suit a register tile, which must have a fixed size.
#include <ranges>

#include "engine/loops/passes/editing.h"

namespace runnel::passes {
namespace {

/// Gives the spatial counters of `loop` the trips that they have in `model`.
void copy_trips(std::span<const Loop> model, Loop& loop) {
  for (const Loop& other : model) {
    for (const Counter& counter : other.counters) {
      const auto same = std::ranges::find(loop.counters, counter.var, &Counter::var);
      if (same != loop.counters.end() && !counter.reduces) *same = counter;
    }
  }
}

/// The loops that start a tile and write it back repeat the spatial counters, and must change with them.
void replace_loops(const std::vector<Cursor>& path, const std::vector<Loop>& loops) {
  for_each<Loop>(*path.front().block, [&](Loop& loop) { copy_trips(loops, loop); });
  for (size_t position = 0; position < loops.size(); ++position)
    path[position].loop().counters = loops[position].counters;
}

// A CPU gets two versions of the tile for each axis. With 197 rows in tiles of 6, `m_left` is 6 or 5, and the
// unrolled loop runs `m_left` times. Spatial tails are decided once for the whole tile, outside the
// reduction.
void peel_tails(LoopNest& nest, const PlacedStage& stage) {
  struct Progress {
    Formula position = 0;
    std::optional<Formula> left;
  };
  std::map<std::string, Progress> axes;
  std::multimap<size_t, Peel> peels;  // By the loop that each belongs just outside.
  std::vector<Loop> loops = stage.loops;
  size_t tile_from = stage.accumulate_from;
  for (size_t position = 0; position < loops.size(); ++position) {
    const bool unrolled = loops[position].in_registers();
    if (unrolled) tile_from = std::min(tile_from, position);
    for (Counter& counter : loops[position].counters) {
      Progress& axis = axes[counter.axis];
      if (unrolled && !axis.left) {
        const Formula whole = counter.extent * counter.stride;
        const Formula size = min(whole, counter.stop - axis.position);
        Peel peel{counter.axis + "_left", size, whole, mod(counter.stop, whole), {}, counter.stop};
        for (const Loop& inner : stage.loops) {
          if (inner.kind == LoopKind::Vector && inner.counters.front().axis == counter.axis)
            peel.lanes = inner.extent();
        }
        peels.emplace(counter.reduces ? position : tile_from, peel);
        axis = {0, Formula::symbol(peel.symbol)};
      }
      if (axis.left)
        counter.trips = min(counter.extent, ceil_div(*axis.left - axis.position, counter.stride));
      axis.position += counter.symbol() * counter.stride;
    }
  }
  const std::vector<Cursor> path = path_of(nest, stage);
  replace_loops(path, loops);
  for (auto& [position, peel] : std::views::reverse(peels)) {
    // Around the update, a peel also takes in the start before it and the write-back after it.
    const auto [block, loop] = path[position];
    const auto first = position == stage.accumulate_from ? loop - 1 : loop;
    peel.body.assign(first, block->end());
    *first = {std::move(peel)};
    block->erase(first + 1, block->end());
  }
}

// All threads of a GPU block must reach its barriers, so each computes a whole tile, from inputs that are
// padded in shared memory. Only the write-back stops at the end of each axis, in its innermost level.
void overrun_tails(LoopNest& nest, const PlacedStage& stage) {
  std::map<std::string, std::string> innermost;
  for (const Loop& loop : std::span(stage.loops).subspan(stage.accumulate_from)) {
    for (const Counter& counter : loop.counters) innermost[counter.axis] = counter.var;
  }
  std::vector<Loop> loops = stage.loops;
  set_trips(loops, [](const Counter& counter) { return counter.reduces; });
  replace_loops(path_of(nest, stage), loops);
  set_trips(loops, [&](const Counter& counter) {
    return counter.reduces || innermost.at(counter.axis) == counter.var;
  });
  const std::vector<Cursor> path = path_to(nest, stage.label("write"));
  for (const Cursor& around : std::span(path).first(path.size() - 1)) {
    copy_trips(std::span(loops).subspan(stage.accumulate_from), around.loop());
  }
}

}  // namespace

void handle_tails(LoopNest& nest, const Placement& /*placement*/, const PlacedStage& stage) {
  if (stage.scheduled->tails == TailPolicy::Peel) peel_tails(nest, stage);
  if (stage.scheduled->tails == TailPolicy::Overrun) overrun_tails(nest, stage);
}

}  // namespace runnel::passes
