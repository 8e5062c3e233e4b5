// A loop over n panels fetches, waits, computes and waits. Pipelined, it has n + 1 steps: each starts to
// fetch its own panel into one copy of the shared buffers, and computes the panel before from the other copy.
// One barrier is then enough, since a step fills the copy that the step before it read.
#include "engine/loops/passes/editing.h"
#include "engine/support/error.h"

namespace runnel::passes {
namespace {

/// `body` for the panel `number` of `loop`, on the copies that belong to that panel.
Block for_panel(const LoopNest& nest, const Loop& loop, Block body, const Formula& number) {
  const Formula panel = Formula::symbol("$panel");
  const Formula copy = Formula::symbol("panel.copy");
  const auto in_copy = [&](const Access& access) {
    if (nest.buffer(access.tensor).copies == 1) return access;
    ensure(access.checked == 0, "a panel holds its own padding");
    return Access{access.tensor, {copy, nest.offset_of(access)}};
  };
  for_each<Store>(body, [&](Store& store) {
    store.target = in_copy(store.target);
    store.value = map_loads(store.value, [&](const Access& access) { return Value::load(in_copy(access)); });
  });
  return {{Let{{{panel.name(), number, loop.extent()}, {copy.name(), mod(panel, 2), 2}},
               iteration_of({loop.kind, loop.counters, std::move(body)}, panel)}}};
}

}  // namespace

void pipeline_fetches(LoopNest& nest) {
  std::set<std::string> doubled;
  for (Region& region : nest.compute) {
    for_each<Loop>(region.body, [&](Loop& loop) {
      if (loop.kind != LoopKind::Pipelined) return;
      const auto barrier = std::ranges::find_if(loop.body, [](const Statement& statement) {
        return std::holds_alternative<Barrier>(statement.node);
      });
      ensure(loop.body.end() - barrier >= 2, "a pipelined loop fetches, waits, computes and waits");
      Block fetch(loop.body.begin(), barrier);
      for_each<Store>(fetch, [&](Store& store) {
        doubled.insert(store.target.tensor);

        store.asynchronous = copies_floats(nest, store);
      });
      const Counter step = Counter::whole("$step", loop.extent() + 1);
      loop = {
          LoopKind::Serial,
          {step},
          joined({only_if(less(step.symbol(), loop.extent()), for_panel(nest, loop, fetch, step.symbol())),
                  only_if(less(0, step.symbol()),
                          for_panel(nest, loop, {barrier + 1, loop.body.end() - 1}, step.symbol() - 1)),
                  {{Barrier{.awaits_copies = true}}}})};
    });
  }
  for (Buffer& buffer : nest.buffers) {
    if (doubled.contains(buffer.name))
      buffer.shape = {std::exchange(buffer.copies, 1),
                      floor_div(buffer.aligned_size() * 4, size_of(buffer.type))};
  }
}

}  // namespace runnel::passes
