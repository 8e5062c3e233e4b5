#include "engine/loops/passes/slices.h"
#include "engine/loops/passes/editing.h"

namespace runnel {
namespace {

/// One axis of a block's tile.
struct TileSide {
  Formula origin = 0;
  Formula local = 0;
  Formula span = 1;
  Formula blocks = 1;
};

TileSide side_along(const PlacedStage& stage, const std::string& axis) {
  TileSide side;
  for (const Loop& loop : stage.loops) {
    for (const Counter& counter : loop.counters) {
      if (counter.axis != axis) continue;
      const bool outside = loop.kind == LoopKind::Block;
      (outside ? side.origin : side.local) += counter.symbol() * counter.stride;
      (outside ? side.blocks : side.span) *= counter.extent;
    }
  }
  return side;
}

}  // namespace

const Counter* slices_of(const PlacedStage& stage) {
  for (const Loop& loop : stage.loops) {
    for (const Counter& counter : loop.counters) {
      if (loop.kind == LoopKind::Thread && counter.reduces) return &counter;
    }
  }
  return nullptr;
}

SliceExchange exchange_slices(const Placement& placement, const PlacedStage& stage, const std::string& buffer,
                              const Access& total) {
  const Stage& source = stage.scheduled->stage;
  const Counter& slices = *slices_of(stage);
  const std::string var = slices.var + ".each";
  Counter each = Counter::whole(var, slices.extent);
  each.reduces = true;
  SliceExchange exchange{{buffer, {slices.extent}, Scope::Shared}, {buffer, {slices.symbol()}}, {}};
  exchange.buffer.takes_vectors = exchange.buffer.overlays = true;
  if (is_integer(stage.scheduled->sum_type)) exchange.buffer.type = stage.scheduled->sum_type;
  Access part{buffer, {each.symbol()}};

  // The results are dealt out anew, in their order in memory, so that the stores are coalesced.
  const MergeInRuns& in_runs = stage.scheduled->merging;
  Loop dealt{LoopKind::Cooperative, {}, {}};
  for (const Axis& axis : source.axes) {
    const TileSide side = side_along(stage, axis.name);
    const int64_t run = &axis == &source.axes.back() ? in_runs.run : 1;
    const Counter& counter = dealt.counters.emplace_back(
        Counter{buffer + "." + axis.name, axis.name, run, axis.extent, floor_div(side.span, run),
                floor_div(min(side.span, axis.extent - side.origin), run),
                (axis.extent / run).formula() / side.blocks});
    exchange.buffer.shape.push_back(side.span);
    exchange.own.indices.push_back(side.local);
    part.indices.push_back(counter.symbol() * run);
  }
  exchange.buffer.shape.back() += in_runs.row_padding;
  std::vector<Loop> run;
  if (in_runs.run > 1) {
    const Counter& last = dealt.counters.back();
    run.push_back({LoopKind::Unrolled,
                   {{last.var + ".run", last.axis, 1, last.length, in_runs.run, in_runs.run, in_runs.run}},
                   {}});
    part.indices.back() += run.front().counters.front().symbol();
  }
  PlacedStage merging = stage;
  merging.loops = {stage.loops.front(), dealt};
  merging.loops.insert(merging.loops.end(), run.begin(), run.end());
  const Value result = with_reduced(placement.resolve(merging, source.result), Value::load(total));
  const std::string& name = stage.scheduled->name();
  const Store merge{name + ".merge", total, Value::load(part), source.reducer};
  dealt.body = {{Store{name + ".clear", total, identity_of(source.reducer)}},
                {Loop{LoopKind::Unrolled, {each}, {{merge}}}},
                {Store{name + ".write", placement.resolve(merging, source.target), result}}};
  dealt.body = nested(run, std::move(dealt.body));
  exchange.merge = {{std::move(dealt)}};
  return exchange;
}

}  // namespace runnel
