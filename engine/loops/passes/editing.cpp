#include "engine/loops/passes/editing.h"

#include <ranges>

#include "engine/support/error.h"

namespace runnel::passes {
namespace {

/// Innermost first, and empty if the block has no such store.
std::vector<Cursor> path_from(Block& block, const std::string& label) {
  for (auto at = block.begin(); at != block.end(); ++at) {
    const auto* store = std::get_if<Store>(&at->node);
    if (store != nullptr && store->label == label) return {{&block, at}};
    for (Block* inner : blocks_in(*at)) {
      std::vector<Cursor> path = path_from(*inner, label);
      if (path.empty()) continue;
      if (std::holds_alternative<Loop>(at->node)) path.push_back({&block, at});
      return path;
    }
  }
  return {};
}

}  // namespace

std::vector<Cursor> path_to(LoopNest& nest, const std::string& label) {
  for (Region* region : nest.regions()) {
    const std::vector<Cursor> path = path_from(region->body, label);
    if (!path.empty()) return {path.rbegin(), path.rend()};
  }
  internal_error("no store is labelled " + label);
}

std::vector<Cursor> path_of(LoopNest& nest, const PlacedStage& stage) {
  const std::vector<Cursor> path =
      path_to(nest, stage.label(stage.scheduled->stage.reduces() ? "update" : "write"));
  return {path.end() - std::ssize(stage.loops) - 1, path.end()};
}

Block nested(std::span<const Loop> loops, Block body) {
  for (const Loop& loop : std::views::reverse(loops))
    body = {{Loop{loop.kind, loop.counters, std::move(body)}}};
  return body;
}

Block joined(std::initializer_list<Block> blocks) {
  Block all;
  for (const Block& block : blocks) all.insert(all.end(), block.begin(), block.end());
  return all;
}

std::vector<Loop> only(std::span<const Loop> loops,
                       const std::function<bool(const Counter&, LoopKind)>& keep) {
  std::vector<Loop> kept;
  for (Loop loop : loops) {
    std::erase_if(loop.counters, [&](const Counter& counter) { return !keep(counter, loop.kind); });
    if (!loop.counters.empty()) kept.push_back(std::move(loop));
  }
  return kept;
}

std::vector<Loop> tile_loops(std::span<const Loop> loops, size_t from) {
  std::vector<Loop> tile = only(loops.subspan(from), [](const Counter& counter, LoopKind kind) {
    return !counter.reduces || kind == LoopKind::Vector;
  });
  for (Loop& loop : tile) {
    if (loop.kind == LoopKind::Matrix) loop.kind = LoopKind::Unrolled;
  }
  if (!tile.empty() && tile.back().counters.front().reduces) {
    Counter& lanes = tile.back().counters.front();
    lanes.trips = lanes.mean_trips = lanes.extent;
  }
  return tile;
}

Access shape_after(const std::vector<Loop>& loops, Buffer& buffer) {
  Access element{buffer.name, {}};
  for (const Loop& loop : loops) {
    for (const Counter& counter : loop.counters) {
      if (counter.extent.is(1)) continue;
      buffer.shape.push_back(counter.extent);
      element.indices.push_back(counter.symbol());
    }
  }
  return element;
}

Block in_panel(std::span<const Loop> loops, Panel panel, const Block& then, const Block& otherwise) {
  std::optional<Formula> is_it;
  Formula panels = 1;
  for (const Loop& loop : only(loops, [](const Counter& counter, LoopKind) { return counter.reduces; })) {
    for (const Counter& counter : loop.counters) {
      const Formula own = equal(counter.symbol(), panel == Panel::First ? Formula(0) : counter.trips - 1);
      is_it = is_it ? both(*is_it, own) : own;
      panels *= counter.mean_trips;
    }
  }
  return {{Branch{is_it.value(), 1 / panels, then, otherwise}}};
}

Block iteration_of(const Loop& loop, const Formula& number) {
  Let digits;
  Formula runs = 1;
  for (const Counter& counter : loop.counters) {
    Formula inside = 1;
    for (const Counter& later : std::span(loop.counters).subspan(digits.bindings.size() + 1))
      inside *= later.extent;
    const Formula digit = floor_div(number, inside);
    digits.bindings.push_back(
        {counter.var, digits.bindings.empty() ? digit : mod(digit, counter.extent), counter.extent});
    if (counter.trips == counter.extent) continue;
    runs = runs.is(1) ? less(counter.symbol(), counter.trips)
                      : both(runs, less(counter.symbol(), counter.trips));
  }
  digits.body = only_if(runs, loop.body);
  return {{std::move(digits)}};
}

bool is_plain_copy(const LoopNest& nest, const Store& store) {
  return store.value.op() == ValueOp::Load && is_global(nest.buffer(store.value.access().tensor).scope) &&
         nest.typed_value(store).op == ValueOp::Load;
}

Ranges ranges_in(const Block& block) {
  Ranges ranges;
  const auto add = [&](const std::string& symbol, const Formula& extent) {
    ranges[symbol].high = std::max(ranges[symbol].high, bounds(extent, {}).high - 1);
  };
  for_each<Loop>(block, [&](const Loop& loop) {
    for (const Counter& counter : loop.counters) add(counter.var, counter.extent);
  });
  for_each<Let>(block, [&](const Let& let) {
    for (const Let::Binding& binding : let.bindings) add(binding.symbol, binding.extent);
  });
  return ranges;
}

void map_accesses(Block& block, const std::function<Access(const Access&)>& rewrite) {
  for_each<Store>(block, [&](Store& store) {
    store.target = rewrite(store.target);
    store.value = map_loads(store.value, [&](const Access& access) { return Value::load(rewrite(access)); });
  });
}

Block only_if(const Formula& condition, Block body) {
  return condition.is(1) ? body : Block{{Branch{condition, 1, std::move(body), {}}}};
}

}  // namespace runnel::passes
