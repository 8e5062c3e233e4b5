#include "engine/schedule/state.h"

#include <algorithm>

#include "engine/formula/polynomial.h"
#include "engine/formula/rewrite.h"
#include "engine/schedule/contraction.h"
#include "engine/schedule/summation.h"
#include "engine/support/error.h"
#include "engine/tensor/accuracy.h"
#include "engine/tensor/operators.h"
#include "engine/tensor/typing.h"

namespace runnel {
namespace {

ScheduledStage unscheduled(const std::vector<Tensor>& tensors, const Stage& stage) {
  const bool in_doubles = sums_in_doubles(tensors, stage);
  ScheduledStage scheduled{.stage = made_accurate(stage, in_doubles),
                           .sum_type = in_doubles ? DataType::Float64 : reduction_type(tensors, stage)};
  for (const Axis& axis : stage.all_axes()) scheduled.loops.push_back({{{axis.name, axis.name, 1, {}}}});
  return scheduled;
}

/// The range of each index over all of `stage`'s reads of `tensor`.
std::vector<Limits> read_ranges(const Stage& stage, const std::string& tensor) {
  std::vector<Limits> ranges;
  for (const Access& access : loads_of(stage.term)) {
    for (size_t d = 0; access.tensor == tensor && d < access.indices.size(); ++d) {
      const Limits range = limits_of(access.indices[d], stage.extents());
      if (d == ranges.size()) ranges.push_back(range);
      ranges[d] = {expanded(min(ranges[d].low, range.low)), expanded(max(ranges[d].high, range.high))};
    }
  }
  return ranges;
}

/// Parts the copy's dimension in which `reader` has `axis`. `read` are the reader's indices into the copy.
void move_last(const std::string& axis, const Stage& reader, std::vector<Formula>& read, Stage& copy,
               Access& source) {
  const auto d = static_cast<size_t>(
      std::ranges::find_if(read, [&](const Formula& index) { return mentions(index, axis); }) - read.begin());
  ensure(d < read.size() && copy.axes.size() == read.size(), "a copy cannot have that axis last");
  const Axis last{copy_axis(read.size()), Size(reader.extents().at(axis))};
  std::set<std::string> outer = symbols_of(read[d]);
  outer.erase(axis);
  ensure(outer.size() == 1, "a copy cannot have that axis last");
  read[d] = Formula::symbol(*outer.begin());
  read.push_back(Formula::symbol(axis));
  copy.axes[d].extent = Size(reader.extents().at(*outer.begin()));
  source.indices[d] = copy.axes[d].symbol() * last.extent + last.symbol();
  copy.axes.push_back(last);
}

class Applier {
 public:
  explicit Applier(ScheduleState& state) : state_(state) {}

  void operator()(const Split& step) {
    ScheduledStage& stage = *find(step.stage);
    const auto position = stage.loops.erase(loop_named(stage, step.axis));
    std::vector<ScheduledLoop> loops;
    for (size_t level = 0; level <= step.factors.size(); ++level) {
      Level made{
          level_name(step.axis, level), step.axis, product(std::span(step.factors).subspan(level)), {}};
      if (level > 0) made.factor = step.factors[level - 1];
      loops.push_back({{made}});
    }
    stage.loops.insert(position, loops.begin(), loops.end());
  }

  void operator()(const Reorder& step) {
    ScheduledStage& stage = *find(step.stage);
    std::vector<ScheduledLoop> loops;
    for (const std::string& name : step.loops) {
      const auto loop = loop_named(stage, name);
      loops.push_back(*loop);
      stage.loops.erase(loop);
    }
    ensure(stage.loops.empty(), "a reorder must list every loop");
    stage.loops = loops;
  }

  void operator()(const Fuse& step) {
    ScheduledStage& stage = *find(step.stage);
    ensure(!step.loops.empty(), "a fusion must name its loops");
    for (const std::string& name : std::span(step.loops).subspan(1)) {
      const auto head = loop_named(stage, step.loops.front());
      const auto next = loop_named(stage, name);
      ensure(next == head + 1, "only adjacent loops fuse");
      head->levels.insert(head->levels.end(), next->levels.begin(), next->levels.end());
      stage.loops.erase(next);
    }
  }

  void operator()(const CacheRead& step) {
    const auto consumer = find(step.stage);
    const std::vector<Limits> ranges = read_ranges(consumer->stage, step.tensor);
    ensure(std::ranges::count(loads_of(consumer->stage.term), step.tensor, &Access::tensor) > 0,
           "a copy must be of an operand");
    Stage copy{{step.copy, {}}, {}};
    Access source{step.tensor, {}};
    for (size_t d = 0; d < ranges.size(); ++d) {
      copy.axes.push_back({copy_axis(d), Size(max(ranges[d].high - ranges[d].low + 1, 0))});
      source.indices.push_back(copy.axes[d].symbol() + ranges[d].low);
    }
    consumer->stage.term = map_loads(consumer->stage.term, [&](const Access& access) {
      if (access.tensor != step.tensor) return Value::load(access);
      if (access.checked != 0) {
        source.checked |= access.checked;
        source.fill = access.fill;
      }
      std::vector<Formula> indices = access.indices;
      for (size_t d = 0; d < indices.size(); ++d) indices[d] = indices[d] - ranges[d].low;
      if (!step.last_axis.empty()) move_last(step.last_axis, consumer->stage, indices, copy, source);
      return load(step.copy, indices);
    });
    copy.target.indices = operators::symbols(copy.axes);
    copy.result = Value::load(source);
    const DataType stored = std::ranges::find(state_.tensors, step.tensor, &Tensor::name)->type;
    state_.tensors.push_back(
        {step.copy, shape_of(copy.axes), Role::Temporary, step.type.value_or(copy_type(stored))});
    state_.stages.insert(consumer, unscheduled(state_.tensors, copy));
  }

  void operator()(const FormTeam& step) {
    ScheduledStage& stage = *find(step.stage);
    stage.team = step.threads;
    auto threads = std::ranges::find_if(
        stage.loops, [](const ScheduledLoop& loop) { return loop.kind != LoopKind::Block; });
    if (threads == stage.loops.end() || threads->kind != LoopKind::Thread)
      threads = stage.loops.insert(threads, {{}, LoopKind::Thread});
    threads->levels.push_back({kTeamLoop, kTeamLoop, 1, step.threads});
  }

  void operator()(const Tensorize& step) {
    ScheduledStage& scheduled = *find(step.stage);
    scheduled.instruction = step.instruction;
    const std::optional<Contraction> product = contraction_of({state_.tensors, {}}, scheduled.stage);
    if (!product) return;
    scheduled.stage.term = product->x.value * product->w.value;
    if (!product->scaling) return;
    if (!product->scaling->blocks.empty()) {
      scheduled.panel_result = product->scaling->total;
    } else {
      scheduled.sum_type = step.instruction->sum;
      scheduled.stage.result = with_reduced(scheduled.stage.result, product->scaling->total);
    }
  }

  void operator()(const AddInTurn& step) {
    ScheduledStage& scheduled = *find(step.stage);
    scheduled.adds_in_turn = true;
    scheduled.panel_result = Value::reduced();
  }

  void operator()(const JoinRegion& step) { find(step.stage)->joins_region = true; }
  void operator()(const Pipeline& step) { find(step.stage)->panel_copies = step.copies; }
  void operator()(const MergeInRuns& step) { find(step.stage)->merging = step; }
  void operator()(const UnrollUpTo& step) { find(step.stage)->unroll_limit = step.limit; }
  void operator()(const Annotate& step) { loop_named(*find(step.stage), step.loop)->kind = step.kind; }
  void operator()(const CacheWrite& step) { find(step.stage)->accumulate_at = step.loop; }
  void operator()(const PrefetchResults& step) { find(step.stage)->prefetches_results = true; }
  void operator()(const Overwrite& step) { find(step.stage)->overwrites = step.tensor; }
  void operator()(const StopAfter& step) { find(step.stage)->early_stop = step; }
  void operator()(const FallBack& step) { find(step.stage)->fall_back = step; }
  void operator()(const Pack& step) { find(step.stage)->packs.push_back(step); }
  void operator()(const ComputeAt& step) { find(step.stage)->site = step; }
  void operator()(const HandleTails& step) { find(step.stage)->tails = step.policy; }

 private:
  std::vector<ScheduledStage>::iterator find(const std::string& name) {
    const auto found = std::ranges::find(state_.stages, name, &ScheduledStage::name);
    if (found == state_.stages.end()) internal_error("no stage named " + name);
    return found;
  }

  static std::vector<ScheduledLoop>::iterator loop_named(ScheduledStage& stage, const std::string& name) {
    return stage.loops.begin() + static_cast<ptrdiff_t>(stage.position_of(name));
  }

  ScheduleState& state_;
};

}  // namespace

size_t ScheduledStage::position_of(const std::string& loop) const {
  for (size_t position = 0; position < loops.size(); ++position) {
    const std::vector<Level>& levels = loops[position].levels;
    if (std::ranges::find(levels, loop, &Level::name) != levels.end()) return position;
  }
  internal_error("stage " + name() + " has no loop named " + loop);
}

ScheduleState apply_steps(const Computation& computation, const std::vector<Step>& steps) {
  ScheduleState state{computation.tensors, {}};
  for (const Stage& stage : computation.stages) state.stages.push_back(unscheduled(state.tensors, stage));
  Applier applier(state);
  for (const Step& step : steps) std::visit(applier, step);
  return state;
}

}  // namespace runnel
