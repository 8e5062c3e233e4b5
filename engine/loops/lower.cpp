#include "engine/loops/lower.h"

#include <algorithm>
#include <ranges>

#include "engine/formula/rewrite.h"
#include "engine/loops/placement.h"
#include "engine/loops/slices.h"
#include "engine/loops/tails.h"
#include "engine/support/error.h"
#include "engine/target/target.h"

namespace runnel {
namespace {

using CounterFilter = std::function<bool(const Counter&, LoopKind)>;

/// The loops cut down to the counters that `keep` accepts.
std::vector<Loop> only(std::span<const Loop> loops, const CounterFilter& keep) {
  std::vector<Loop> kept;
  for (Loop loop : loops) {
    std::erase_if(loop.counters, [&](const Counter& counter) { return !keep(counter, loop.kind); });
    if (!loop.counters.empty()) kept.push_back(std::move(loop));
  }
  return kept;
}

Block nested(std::span<const Loop> loops, Block body) {
  for (const Loop& loop : std::views::reverse(loops)) {
    body = {{Loop{loop.kind, loop.counters, std::move(body)}}};
  }
  return body;
}

Block joined(Block first, const Block& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

/// Lowers one stage, and through `enter` the stages that are computed at its loops.
class StageLowering {
 public:
  StageLowering(LoopNest& nest, const Placement& placement, const PlacedStage& placed)
      : nest_(nest),
        placement_(placement),
        placed_(placed),
        plan_(*placed.plan),
        stage_(plan_.stage),
        loops_(placed.loops) {}

  Block run() {
    const Access target = placement_.resolve(placed_, stage_.target);
    const Value result = placement_.resolve(placed_, stage_.result);
    find_accumulation();
    if (plan_.tails == TailPolicy::Peel) peels_ = peel_tails(loops_, accumulate_from_);
    if (plan_.unroll_limit) limit_unrolling(*plan_.unroll_limit);
    store_loops_ = plan_.tails == TailPolicy::Overrun ? overrun_tails(loops_, accumulate_from_) : loops_;
    const Block core =
        stage_.reduces() ? accumulate(target, result) : Block{{Store{label("write"), target, result}}};
    return enter(0, accumulate_from_, with_peels(accumulate_from_, core));
  }

 private:
  std::string label(const std::string& role) const { return plan_.name() + "." + role; }

  void find_accumulation() {
    const auto reduces = [](const Loop& loop) {
      return loop.counters.front().reduces && loop.kind != LoopKind::Thread;
    };
    first_reduction_ = static_cast<size_t>(std::ranges::find_if(loops_, reduces) - loops_.begin());
    accumulate_from_ =
        plan_.accumulate_at.empty() ? first_reduction_ : plan_.position_of(plan_.accumulate_at);
  }

  bool is_attached_at(const PlacedStage& other, size_t position) const {
    const std::optional<ComputeAt>& site = other.plan->site;
    return site && site->consumer == plan_.name() && plan_.position_of(site->loop) == position;
  }

  void limit_unrolling(const Formula& limit) {
    // More would save no overhead, and the compiler's time grows with the square of the loads in a row.
    constexpr int kMostTurns = 32;
    Formula statements = 1;
    Formula turns = 1;
    for (size_t position = loops_.size(); position-- > accumulate_from_;) {
      if (std::ranges::any_of(placement_.stages(),
                              [&](const PlacedStage& other) { return is_attached_at(other, position); })) {
        return;
      }
      Counter& counter = loops_[position].counters.front();
      if (loops_[position].kind == LoopKind::Serial) {
        const Formula room = min(floor_div(limit, statements), floor_div(kMostTurns, turns));
        counter.unroll = min(counter.extent, max(room, 1));
        turns *= counter.extent;
      }
      statements *= counter.extent;
    }
  }

  /// Wraps `body` in the peels that belong just outside loop `position`, once.
  Block with_peels(size_t position, Block body) {
    for (Peel peel : std::views::reverse(peels_[position])) {
      peel.body = std::move(body);
      body = {{std::move(peel)}};
    }
    peels_.erase(position);
    return body;
  }

  /// Loops [from, to) around `body`, each starting with the copies and stages that are computed at it.
  Block enter(size_t from, size_t to, Block body) {
    for (size_t position = to; position-- > from;) {
      Block start = packs_at_[position];
      std::set<std::string> unpublished;  // Shared stages that no barrier has followed yet.
      for (const PlacedStage& other : placement_.stages()) {
        if (!is_attached_at(other, position)) continue;
        if (std::ranges::any_of(other.plan->stage.loads(),
                                [&](const Access& access) { return unpublished.contains(access.tensor); })) {
          start.push_back({Barrier{}});
          unpublished.clear();
        }
        start = joined(start, StageLowering(nest_, placement_, other).run());
        if (other.plan->is_shared()) unpublished.insert(other.plan->name());
      }
      if (!unpublished.empty()) {
        start.push_back({Barrier{}});
        // The next iteration must not overwrite what a slower thread still reads.
        if (loops_[position].kind != LoopKind::Thread) body.push_back({Barrier{}});
      }
      body = nested({&loops_[position], 1}, joined(start, body));
      if (position != accumulate_from_) body = with_peels(position, body);
    }
    return body;
  }

  std::string unused(std::string name) const {
    while (std::ranges::find(nest_.buffers, name, &Buffer::name) != nest_.buffers.end()) name += "_";
    return name;
  }

  /// Declares a buffer with one dimension for each counter, and returns its current element.
  Access declare(const std::string& name, Scope scope, const std::vector<Loop>& loops, bool doubles = false) {
    Buffer buffer{.name = unused(name), .shape = {}, .scope = scope, .holds_doubles = doubles};
    Access element{buffer.name, {}};
    for (const Loop& loop : loops) {
      for (const Counter& counter : loop.counters) {
        if (counter.extent.is(1)) continue;
        buffer.shape.push_back(counter.extent);
        element.indices.push_back(counter.symbol());
      }
    }
    nest_.buffers.push_back(std::move(buffer));
    return element;
  }

  Value packed(const Access& source, const Pack& pack) {
    const bool ahead = pack.loop.empty();
    const size_t from = ahead ? 0 : plan_.position_of(pack.loop) + 1;
    std::vector<Loop> around = ahead ? placement_.loops_outside(plan_) : std::vector<Loop>{};
    around.insert(around.end(), placed_.loops.begin() + static_cast<ptrdiff_t>(from), placed_.loops.end());
    std::vector<Loop> loops =
        only(around, [&](const Counter& counter, LoopKind) { return source.mentions(counter.var); });
    for (Loop& loop : loops) {
      if (loop.kind == LoopKind::Unrolled) loop.kind = LoopKind::Serial;
    }
    const Access element = declare(source.tensor + "_packed", ahead ? Scope::Packed : Scope::Local, loops);
    const Block copy = nested(loops, {{Store{element.tensor + ".write", element, Value::load(source)}}});
    if (ahead) {
      nest_.prepare.push_back({element.tensor, copy});
    } else {
      packs_at_[from - 1] = joined(packs_at_[from - 1], copy);
    }
    if (!pack.prefetch_loop.empty()) prefetch(element, plan_.position_of(pack.prefetch_loop) + 1);
    return Value::load(element);
  }

  /// The loops from `from` inward read one contiguous strip, perhaps many times. The next strip is asked for
  /// evenly over all their steps, so that memory works for as long as the arithmetic does.
  void prefetch(Access element, size_t from) {
    Formula strip = 1;
    Formula step = 0;
    Formula steps = 1;
    std::optional<size_t> innermost;
    for (size_t position = from; position < loops_.size(); ++position) {
      const Counter& counter = loops_[position].counters.front();
      if (element.mentions(counter.var)) strip *= counter.extent;
      std::ranges::replace(element.indices, counter.symbol(), 0);
      if (loops_[position].in_registers()) continue;
      step = step * counter.extent + counter.symbol();
      steps *= counter.extent;
      innermost = position;
    }
    if (!innermost) return;
    const Formula each = ceil_div(strip, steps);
    packs_at_[*innermost].push_back(
        {Prefetch{element.tensor, nest_.offset_of(element) + strip + step * each, each}});
  }

  Value term() {
    return map_loads(placement_.resolve(placed_, stage_.term), [&](const Access& access) {
      const auto pack = std::ranges::find(plan_.packs, access.tensor, &Pack::tensor);
      return pack == plan_.packs.end() ? Value::load(access) : packed(access, *pack);
    });
  }

  /// The loops from `from` on that tell accumulators apart: the spatial ones, and all lanes of a reduction.
  static std::vector<Loop> tile_loops(const std::vector<Loop>& loops, size_t from) {
    std::vector<Loop> tile = only(std::span(loops).subspan(from), [](const Counter& counter, LoopKind kind) {
      return !counter.reduces || kind == LoopKind::Vector;
    });
    if (!tile.empty() && tile.back().counters.front().reduces) {
      Counter& lanes = tile.back().counters.front();
      lanes.trips = lanes.mean_trips = lanes.extent;
    }
    return tile;
  }

  Block guarded(Block body) const {
    for (const Stage::Guard& guard : stage_.guards) {
      const Formula position = placement_.resolve(placed_, Value::index(guard.position)).formula();
      const Formula share = Formula(guard.limit) / (bounds(guard.position, stage_.ranges()).high + 1);
      body = {{Branch{less(position, guard.limit), share, std::move(body), {}}}};
    }
    return body;
  }

  Block write_back(const Access& sum, const Access& target, const Value& result) {
    std::vector<Loop> tile = tile_loops(store_loops_, accumulate_from_);
    Access total = sum;
    Block body;
    if (!tile.empty() && tile.back().counters.front().reduces) {
      total = declare(plan_.name() + "_total", Scope::Register, {}, plan_.sums_in_doubles);
      body = joined(
          {{Store{label("clear"), total, identity_of(stage_.reducer)}}},
          nested({&tile.back(), 1}, {{Store{label("fold"), total, Value::load(sum), stage_.reducer}}}));
      tile.pop_back();
    }
    const Value value = map_leaves(
        result, [&](const Value& leaf) { return leaf.op() == ValueOp::Reduced ? Value::load(total) : leaf; });
    body = joined(body, guarded({{Store{label("write"), target, value}}}));
    return nested(tile, body);
  }

  /// Each thread of a team holds a part of the reduction. They fold the parts, and the first one stores.
  Block fold_then(const Access& sum, const Block& store) {
    const Formula threads = placement_.host_of(plan_).team.value();
    const std::string exchange = declare(plan_.name() + "_warps", Scope::Shared, {}).tensor;
    const int floats_in_part = plan_.sums_in_doubles ? 2 : 1;
    nest_.buffers.back().shape = {select(less(kWarpSize, threads), threads / kWarpSize * floats_in_part, 0)};
    nest_.buffers.back().takes_vectors = plan_.sums_in_doubles;
    return {{Fold{sum, stage_.reducer, exchange}},
            {Branch{equal(Formula::symbol(kTeamLoop), 0), 1 / threads, store, {}}}};
  }

  Block merge_slices(const std::vector<Loop>& tile, const Access& sum) {
    const Access total = declare(plan_.name() + "_total", Scope::Register, {}, plan_.sums_in_doubles);
    const SliceExchange exchange =
        exchange_slices(placement_, placed_, unused(plan_.name() + "_slices"), total);
    nest_.buffers.push_back(exchange.buffer);
    return joined(nested(tile, {{Store{label("share"), exchange.own, Value::load(sum)}}}), exchange.merge);
  }

  /// Asks for the lines that the tile's write-back will touch.
  Block prefetch_results(const Access& target, const Value& result) const {
    std::vector<Loop> tile = tile_loops(loops_, accumulate_from_);
    if (!plan_.prefetches_results || tile.empty() || tile.back().kind != LoopKind::Vector) return {};
    const Counter lanes = tile.back().counters.front();
    tile.pop_back();
    Block fetches;
    for (const Access& access : loads_of(Value::load(target) + result)) {
      const Formula offset = nest_.offset_of(access);
      const std::optional<LinearForm> form = linear_form(offset, {lanes.var});
      if (nest_.buffer(access.tensor).scope == Scope::Constant || access.checked != 0 || !form ||
          !form->coefficients.contains(lanes.var) || !form->coefficients.at(lanes.var).is(1))
        continue;
      fetches.push_back({Prefetch{access.tensor, form->offset, lanes.extent}});
    }
    return fetches.empty() ? fetches : nested(tile, fetches);
  }

  Block accumulate(const Access& target, const Value& result) {
    const bool in_panels = first_reduction_ < accumulate_from_;
    const std::vector<Loop> tile = tile_loops(loops_, accumulate_from_);
    const Access sum =
        declare(plan_.name() + "_acc", Scope::Register, tile, plan_.sums_in_doubles && !in_panels);
    const Block update =
        enter(accumulate_from_, loops_.size(), {{Store{label("update"), sum, term(), stage_.reducer}}});
    const Block start = nested(tile, {{Store{label("start"), sum, identity_of(stage_.reducer)}}});
    if (in_panels) return accumulate_in_panels(sum, start, update, target, result);

    Block finish = slices_of(placed_) != nullptr ? merge_slices(tile, sum) : write_back(sum, target, result);
    if (loops_[accumulate_from_].kind == LoopKind::Cooperative) finish = fold_then(sum, finish);
    return joined(joined(joined(prefetch_results(target, result), start), update), finish);
  }

  /// Between two panels of the reduction, the tile's partial results wait in the thread's own memory.
  Block accumulate_in_panels(const Access& sum, const Block& start, const Block& update, const Access& target,
                             const Value& result) {
    const auto outside = std::span(loops_).first(accumulate_from_);
    ensure(only(outside, [](const Counter& counter, LoopKind) { return counter.reduces; }).size() == 1,
           "only one reduction loop may lie outside the accumulators");
    const Counter& panel = loops_[first_reduction_].counters.front();
    const auto in_panel = [&](const Formula& number, const Block& then, const Block& otherwise) {
      return Block{{Branch{equal(panel.symbol(), number), 1 / panel.mean_trips, then, otherwise}}};
    };
    const Formula last = panel.trips - 1;
    const std::vector<Loop> tile = tile_loops(loops_, accumulate_from_);
    const Block write = plan_.sums_in_doubles ? Block{} : write_back(sum, target, result);
    const Access partial = declare(plan_.name() + "_partial", Scope::Local,
                                   tile_loops(loops_, first_reduction_), plan_.sums_in_doubles);
    const Block suspend = nested(tile, {{Store{label("suspend"), partial, Value::load(sum)}}});
    Block ahead = prefetch_results(target, result);
    if (!ahead.empty()) ahead = in_panel(last, ahead, {});

    if (plan_.sums_in_doubles) {
      // Each panel starts from 0, so no float32 sum is longer than a panel.
      const Block add = nested(tile, {{Store{label("add"), partial, Value::load(sum), stage_.reducer}}});
      return joined(
          joined(joined(ahead, start), update),
          joined(in_panel(0, suspend, add), in_panel(last, write_back(partial, target, result), {})));
    }
    const Block resume = nested(tile, {{Store{label("resume"), sum, Value::load(partial)}}});
    return joined(joined(joined(ahead, in_panel(0, start, resume)), update), in_panel(last, write, suspend));
  }

  LoopNest& nest_;
  const Placement& placement_;
  const PlacedStage& placed_;
  const StagePlan& plan_;
  const Stage& stage_;
  std::vector<Loop> loops_;
  std::vector<Loop> store_loops_;  ///< The same loops, with the trips that the write-back uses.
  size_t first_reduction_ = 0;
  size_t accumulate_from_ = 0;
  std::map<size_t, std::vector<Peel>> peels_;
  std::map<size_t, Block> packs_at_;
};

}  // namespace

LoopNest lower(const Computation& computation, const std::vector<Step>& steps) {
  const Plan plan = apply_steps(computation, steps);
  const Placement placement(plan);
  LoopNest nest{placement.buffers(), {}, {}};
  for (const PlacedStage& stage : placement.stages()) {
    if (stage.plan->site) continue;
    Block body = StageLowering(nest, placement, stage).run();
    const bool once = computation.has_tensor(stage.plan->name()) &&
                      computation.tensor(stage.plan->name()).role == Role::Derived;
    (once ? nest.prepare : nest.run).push_back({stage.plan->name(), std::move(body)});
  }
  // What is computed once must be kept if the runs read it.
  for (const Region& region : nest.run) {
    for (const std::string& name : buffers_used(region.body)) {
      if (computation.has_tensor(name) && computation.tensor(name).role == Role::Derived) {
        std::ranges::find(nest.buffers, name, &Buffer::name)->scope = Scope::Packed;
      }
    }
  }
  return nest;
}

}  // namespace runnel
