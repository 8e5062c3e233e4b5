// A loop over panels fetches, waits, computes and waits. With s copies of the shared buffers, it first starts
// to fetch s - 1 panels. Each step then waits for its own panel, starts on the one that lies s - 1 ahead, and
// computes. One barrier in a step is enough, since it fills the copy that the step before it read.

#include <algorithm>

#include "engine/loops/passes/editing.h"
#include "engine/loops/passes/passes.h"
#include "engine/support/error.h"

namespace runnel::passes {
namespace {

/// `body` for the panel `number` of `loop`, on the copies that belong to that panel.
Block for_panel(const LoopNest& nest, const Loop& loop, Block body, const Formula& number,
                const Formula& copies) {
  const Formula panel = Formula::symbol("$panel");
  const Formula copy = Formula::symbol("panel.copy");
  map_accesses(body, [&](const Access& access) {
    if (nest.buffer(access.tensor).copies.is(1)) return access;
    ensure(access.checked == 0, "a panel holds its own padding");
    return Access{access.tensor, {copy, nest.offset_of(access)}};
  });
  return {{Let{{{panel.name(), number, loop.extent()}, {copy.name(), mod(panel, copies), copies}},
               iteration_of({loop.kind, loop.counters, std::move(body)}, panel)}}};
}

/// What takes the place of a pipelined loop. It adds the buffers that it fills to `filled`.
Block pipelined(const LoopNest& nest, const Loop& loop, std::set<std::string>& filled) {
  const auto barrier = std::ranges::find_if(
      loop.body, [](const Statement& statement) { return std::holds_alternative<Barrier>(statement.node); });
  ensure(loop.body.end() - barrier >= 2, "a pipelined loop fetches, waits, computes and waits");
  Block fetch(loop.body.begin(), barrier);
  Formula copies;
  for_each<Store>(fetch, [&](Store& store) {
    if (nest.buffer(store.target.tensor).scope != Scope::Shared) return;
    filled.insert(store.target.tensor);
    copies = nest.buffer(store.target.tensor).copies;
    store.asynchronous = is_plain_copy(nest, store);
  });
  const auto fetch_if_any = [&](const Formula& number) {
    return only_if(less(number, loop.extent()), for_panel(nest, loop, fetch, number, copies));
  };

  // A group of copies ends before the next one starts, so that the barrier can end the last.
  const Counter early = Counter::whole("$early", copies - 1);
  const Counter step = Counter::whole("$step", loop.extent());
  return {{Loop{LoopKind::Serial, {early}, joined({{{EndCopies{}}}, fetch_if_any(early.symbol())})}},
          {Loop{LoopKind::Serial,
                {step},
                joined({{{Barrier{copies.integer() - 2}}},
                        fetch_if_any(step.symbol() + copies - 1),
                        for_panel(nest, loop, {barrier + 1, loop.body.end() - 1}, step.symbol(), copies)})}},
          {Barrier{}}};
}

}  // namespace

void pipeline_fetches(LoopNest& nest) {
  std::set<std::string> filled;
  const std::function<void(Block&)> visit = [&](Block& block) {
    Block made;
    for (Statement& statement : block) {
      for (Block* inner : blocks_in(statement)) visit(*inner);
      const auto* loop = std::get_if<Loop>(&statement.node);
      const Block parts = loop != nullptr && loop->kind == LoopKind::Pipelined
                              ? pipelined(nest, *loop, filled)
                              : Block{std::move(statement)};
      made.insert(made.end(), parts.begin(), parts.end());
    }
    block = std::move(made);
  };
  for (Region& region : nest.compute) visit(region.body);
  for (Buffer& buffer : nest.buffers) {
    if (filled.contains(buffer.name))
      buffer.shape = {std::exchange(buffer.copies, 1),
                      floor_div(buffer.aligned_size() * 4, size_of(buffer.type))};
  }
}

}  // namespace runnel::passes
