// A stage that reduces has three parts inside its outer loops: it starts a tile of accumulators, updates them
// in its inner loops, and writes them back. A stage that is computed at a loop opens that loop's body.
#include "engine/formula/interval.h"
#include "engine/formula/polynomial.h"
#include "engine/loops/passes/editing.h"
#include "engine/loops/passes/slices.h"
#include "engine/target/target.h"

namespace runnel::passes {
namespace {

class StageBuilder {
 public:
  StageBuilder(LoopNest& nest, const Placement& placement, const PlacedStage& placed)
      : nest_(nest),
        placement_(placement),
        placed_(placed),
        scheduled_(*placed.scheduled),
        stage_(scheduled_.stage),
        target_(placement.resolve(placed, stage_.target)),
        result_(placement.resolve(placed, stage_.result)),
        tile_(tile_loops(placed.loops, placed.accumulate_from)) {}

  Block build() {
    return inside_loops(0, placed_.accumulate_from,
                        stage_.reduces() ? accumulate() : guarded(store("write", target_, result_)));
  }

 private:
  Block store(const char* role, const Access& target, const Value& value,
              std::optional<Reducer> reducer = {}) const {
    return {{Store{placed_.label(role), target, value, reducer}}};
  }

  /// Loops [from, to) around `body`, each starting with the stages that are computed at it.
  Block inside_loops(size_t from, size_t to, Block body) {
    for (size_t position = to; position-- > from;) {
      Block start;
      for (const PlacedStage& other : placement_.stages()) {
        if (other.is_computed_at(placed_, position))
          start = joined({start, StageBuilder(nest_, placement_, other).build()});
      }
      body = nested({&placed_.loops[position], 1}, joined({start, body}));
    }
    return body;
  }

  /// Adds a buffer with one dimension for each counter, and returns its current element.
  Access declare(const char* ending, Scope scope, const std::vector<Loop>& loops, DataType type) {
    nest_.buffers.push_back(
        {.name = nest_.unused_name(scheduled_.name() + ending), .shape = {}, .scope = scope, .type = type});
    return shape_after(loops, nest_.buffers.back());
  }

  Block guarded(Block body) const {
    for (const Stage::Guard& guard : stage_.guards) {
      const Formula position = placement_.resolve(placed_, Value::index(guard.position)).formula();
      const Formula share = guard.limit.formula() / (limits_of(guard.position, stage_.extents()).high + 1);
      body = {{Branch{less(position, guard.limit), share, std::move(body), {}}}};
    }
    return body;
  }

  /// If the lanes of a vector each hold a part of the reduction, they are first folded into one total.
  Block write_back(const Access& sum) {
    std::vector<Loop> tile = tile_;
    Access total = sum;
    Block fold;
    if (!tile.empty() && tile.back().counters.front().reduces) {
      total = declare("_total", Scope::Register, {}, scheduled_.sum_type);
      fold = joined({store("clear", total, identity_of(stage_.reducer)),
                     nested({&tile.back(), 1}, store("fold", total, Value::load(sum), stage_.reducer))});
      tile.pop_back();
    }
    const Value value = with_reduced(result_, Value::load(total));
    return nested(tile, joined({fold, guarded(store("write", target_, value))}));
  }

  /// Each thread of a team holds a part of the reduction. They fold the parts. Each keeps the result if it
  /// goes to a register, and otherwise the first one stores it.
  Block fold_then(const Access& sum, const Block& write) {
    const Formula threads = placement_.host_of(scheduled_).team.value();
    const std::string exchange = declare("_warps", Scope::Shared, {}, scheduled_.sum_type).tensor;
    const Formula all = placement_.threads_around(scheduled_);
    nest_.buffers.back().shape = {select(less(kWarpSize, threads), all / kWarpSize, 0)};
    const Block first{{Branch{equal(Formula::symbol(kTeamLoop), 0), 1 / threads, write, {}}}};
    return joined({{{Fold{sum, stage_.reducer, threads, exchange}}},
                   nest_.buffer(target_.tensor).scope == Scope::Register ? write : first});
  }

  Block merge_slices(const Access& sum) {
    const Access total = declare("_total", Scope::Register, {}, scheduled_.sum_type);
    const SliceExchange exchange =
        exchange_slices(placement_, placed_, nest_.unused_name(scheduled_.name() + "_slices"), total);
    nest_.buffers.push_back(exchange.buffer);
    return joined({nested(tile_, store("share", exchange.own, Value::load(sum))), exchange.merge});
  }

  /// Whether each panel starts from 0, and is added to a total of another type.
  bool has_own_panels() const { return scheduled_.sum_type == DataType::Float64 || scheduled_.panel_result; }

  Block accumulate() {
    const size_t from = placed_.accumulate_from;
    const bool in_panels = placed_.first_reduction < from;
    const DataType in_panel =
        scheduled_.instruction != nullptr ? scheduled_.instruction->sum : DataType::Float32;
    const Access sum = declare("_acc", Scope::Register, tile_,
                               in_panels && has_own_panels() ? in_panel : scheduled_.sum_type);
    const Block start = nested(tile_, store("start", sum, identity_of(stage_.reducer)));
    Block step = store("update", sum, placement_.resolve(placed_, stage_.term), stage_.reducer);
    std::get<Store>(step.front().node).instruction = scheduled_.instruction;
    const Block update = inside_loops(from, placed_.loops.size(), step);
    if (in_panels) return accumulate_in_panels(sum, start, update);
    Block finish = slices_of(placed_) != nullptr ? merge_slices(sum) : write_back(sum);
    if (placed_.loops[from].kind == LoopKind::Cooperative) finish = fold_then(sum, finish);
    return joined({start, update, finish});
  }

  /// Between two panels of the reduction, the tile's partial results wait in the thread's own memory.
  Block accumulate_in_panels(const Access& sum, const Block& start, const Block& update) {
    const auto outside = std::span(placed_.loops).first(placed_.accumulate_from);
    const Block write = has_own_panels() ? Block{} : write_back(sum);
    const Access partial = declare("_partial", Scope::Local,
                                   tile_loops(placed_.loops, placed_.first_reduction), scheduled_.sum_type);
    const Value total = with_reduced(
        placement_.resolve(placed_, scheduled_.panel_result.value_or(Value::reduced())), Value::load(sum));
    const Block suspend = nested(tile_, store("suspend", partial, total));
    if (has_own_panels()) {
      const Block add = nested(tile_, store("add", partial, total, stage_.reducer));
      return joined({start, update, in_panel(outside, Panel::First, suspend, add),
                     in_panel(outside, Panel::Last, write_back(partial), {})});
    }
    const Block resume = nested(tile_, store("resume", sum, Value::load(partial)));
    return joined({in_panel(outside, Panel::First, start, resume), update,
                   in_panel(outside, Panel::Last, write, suspend)});
  }

  LoopNest& nest_;
  const Placement& placement_;
  const PlacedStage& placed_;
  const ScheduledStage& scheduled_;
  const Stage& stage_;
  Access target_;
  Value result_;
  std::vector<Loop> tile_;
};

}  // namespace

void build_loops(LoopNest& nest, const Placement& placement, const PlacedStage& stage) {
  if (stage.scheduled->site) return;  // Its host builds it.
  Block body = StageBuilder(nest, placement, stage).build();
  (placement.runs_once(stage) ? nest.prepare : nest.compute)
      .push_back({stage.scheduled->name(), std::move(body)});
}

}  // namespace runnel::passes
