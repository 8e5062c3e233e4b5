#include "sessions/tuning/range_splitter.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <ranges>

#include "engine/search/ranking.h"
#include "sessions/log/parts.h"
#include "sessions/log/resolution.h"
#include "sessions/log/size_times.h"

namespace runnel {
namespace {

/// A part costs a kernel's code, so a smaller gain is not worth one.
constexpr double kMinPartGain = 0.03;
/// For each size, so many of the fastest trials are looked at for one of the right layout.
constexpr size_t kMaxLookedAt = 24;
/// Where a task takes less of the model's time, its gains count less.
constexpr double kFullShare = 0.03;
constexpr int kCrossingSteps = 24;
constexpr TimingSettings kSplitTiming{.budget_ms = 20, .fewest_samples = 7};

/// A rival for each size, and what that choice costs.
struct Assignment {
  double cost = 0;
  std::vector<size_t> rivals{};
};

/// `costs` has a row for each size, in order, and a column for each rival. Each change of rival costs a part.
Assignment cheapest_assignment(const std::vector<std::vector<double>>& costs,
                               const std::vector<size_t>& allowed) {
  std::vector<Assignment> ending_in(allowed.size());
  for (size_t r = 0; r < allowed.size(); ++r) ending_in[r].cost = allowed[r] == 0 ? 0 : kMinPartGain;
  for (const std::vector<double>& row : costs) {
    Assignment changing = std::ranges::min(ending_in, {}, &Assignment::cost);
    changing.cost += kMinPartGain;
    for (size_t r = 0; r < allowed.size(); ++r) {
      if (changing.cost < ending_in[r].cost) ending_in[r] = changing;
      ending_in[r].cost += row[allowed[r]];
      ending_in[r].rivals.push_back(allowed[r]);
    }
  }
  return std::ranges::min(ending_in, {}, &Assignment::cost);
}

}  // namespace

std::vector<double> RangeSplitter::weights() const {
  const SessionState& state = context_.state();
  std::vector<double> weights = shares_by_size(state, task_);
  for (double& weight : weights)
    weight = std::min(1.0, weight * static_cast<double>(state.header().typical_sizes.size()) / kFullShare);
  weights.resize(state.tasks()[task_].timed_sizes.size(), 1);
  return weights;
}

std::map<size_t, Schedule> RangeSplitter::next_to_improve(size_t count) {
  const SessionState& state = context_.state();
  const Task& task = state.tasks()[task_];
  const RangeSplit split = state.parts_of(task_);
  const std::vector<double> weight = weights();
  std::map<size_t, Schedule> chosen;
  for (size_t turn = 0; turn < count && !split.parts.empty(); ++turn) {
    const size_t size = std::ranges::max(std::views::iota(size_t{0}, weight.size()), {},
                                         [&](size_t at) { return weight[at] / (1 + looks_[at]); });
    ++looks_[size];
    const Trial& serving = state.trial_numbered(part_at(split, task, task.timed_sizes[size]).trial);
    if (const std::optional<Schedule> schedule = schedule_of(serving, space_))
      chosen.emplace(size, *schedule);
  }
  return chosen;
}

const std::string& RangeSplitter::layout_of(const Entrant& entrant) {
  const auto [known, is_new] = layouts_.try_emplace(entrant.trial);
  if (is_new) known->second = packing_of(space_.concrete_nest(entrant.schedule));
  return known->second;
}

std::vector<RangeSplitter::Entrant> RangeSplitter::entrants(const Trial& best) {
  const SessionState& state = context_.state();
  std::vector<Entrant> found;
  const auto enter = [&](const Trial& trial, const std::string* layout) {
    const std::optional<Schedule> schedule = schedule_of(trial, space_);
    if (!schedule || (layout != nullptr && layout_of({trial.id, *schedule}) != *layout)) return false;
    if (std::ranges::count(found, trial.id, &Entrant::trial) == 0) found.push_back({trial.id, *schedule});
    return true;
  };
  if (!enter(best, nullptr)) return {};
  // The parts of an earlier best stay in the race, whatever their layout.
  if (const std::optional<RangeSplit>& earlier = state.progress(task_).split) {
    for (const RangeSplit::Part& part : earlier->parts) enter(state.trial_numbered(part.trial), nullptr);
  }
  const std::set<std::string> layouts{layout_of(found.front()), layout_of(found.back())};
  for (size_t size = 0; size < best.result.by_size_ms.size(); ++size) {
    std::multimap<double, const Trial*> faster;
    for (const size_t position : state.progress(task_).trials) {
      const Trial& trial = state.trials()[position];
      if (trial.result.status == TrialStatus::Ok && schedule_of(trial, space_))
        faster.emplace(
            trial.result.by_size_ms[size] * state.steady_ms(position).value() / trial.figure_ms().value(),
            &trial);
    }
    for (const std::string& layout : layouts) {
      for (const auto& [latency, trial] : faster | std::views::take(kMaxLookedAt)) {
        if (enter(*trial, &layout)) break;
      }
    }
  }
  return found;
}

// The model says how the ratio of the two runs between the ends, and the timings say where it starts and
// ends.
int64_t RangeSplitter::crossing(const Schedule& earlier, const Schedule& later,
                                const std::array<SizeValues, 2>& ends,
                                const std::array<double, 2>& ratios) const {
  std::vector<SizeValues> points;
  std::vector<double> predicted;
  for (int step = 0; step <= kCrossingSteps; ++step) {
    SizeValues& point = points.emplace_back();
    for (const auto& [name, first] : ends[0])
      point[name] = std::llround(std::expm1(
          std::lerp(std::log1p(first), std::log1p(ends[1].at(name)), 1.0 * step / kCrossingSteps)));
    const std::vector<double> costs =
        predict_schedules(space_.judged_at({point}), context_.model(), {earlier, later});
    predicted.push_back(costs[1] - costs[0]);
  }
  const Formula scale = scale_of(space_.computation());
  const auto scale_at = [&](int step) { return at_sizes(scale, points[step]).integer(); };
  int64_t from = scale_at(kCrossingSteps);
  double saved = 0, most_saved = 0;
  for (int step = kCrossingSteps - 1; scale_at(step) > scale_at(0); --step) {
    saved -= predicted[step] + std::lerp(ratios[0] - predicted.front(), ratios[1] - predicted.back(),
                                         1.0 * step / kCrossingSteps);
    if (saved > most_saved) from = std::min(from, scale_at(step));
    most_saved = std::max(most_saved, saved);
  }
  return from;
}

void RangeSplitter::run(bool has_new_rivals) {
  const SessionState& state = context_.state();
  const Task& task = state.tasks()[task_];
  const Trial* best = state.best_trial(task_);
  if (task.timed_sizes.size() < 2 || best == nullptr || best->result.status != TrialStatus::Ok ||
      context_.stopped())
    return;
  const std::optional<RangeSplit>& earlier = state.progress(task_).split;
  const std::vector<double> weight = weights();
  // No part could pay for itself in a task that hardly counts.
  if ((!has_new_rivals && earlier && earlier->whole == best->id) || std::ranges::max(weight) < 0.25) return;
  const std::vector<Entrant> rivals = entrants(*best);
  if (rivals.size() < 2) return;
  std::erase_if(images_, [&](const auto& entry) {
    return std::ranges::count(rivals, entry.first, &Entrant::trial) == 0;
  });
  std::vector<const KernelImage*> images;
  for (const auto& [trial, schedule] : rivals) {
    if (!images_.contains(trial))
      images_[trial] = context_.builder().build_again(space_.concrete_nest(schedule), state.header().target);
    images.push_back(&images_.at(trial));
  }
  const std::vector<std::vector<Measurement>> results = bench_.race_by_size(images, kSplitTiming);
  if (results.back().front().status != TrialStatus::Ok) return;
  const auto latency = [&](size_t size, size_t rival) { return results[size][rival].latency_ms().value(); };

  const Formula scale = scale_of(task.computation);
  std::map<int64_t, size_t> sizes_by_scale;
  for (size_t size = 0; size < results.size(); ++size)
    sizes_by_scale[at_sizes(scale, task.timed_sizes[size]).integer()] = size;
  std::vector<size_t> order;
  std::vector<std::vector<double>> costs;
  for (const size_t size : sizes_by_scale | std::views::values) {
    order.push_back(size);
    costs.emplace_back();
    for (size_t rival = 0; rival < rivals.size(); ++rival)
      costs.back().push_back(weight[size] * std::log(latency(size, rival)));
  }
  std::map<std::string, std::vector<size_t>> by_layout;
  for (size_t rival = 0; rival < rivals.size(); ++rival) by_layout[layout_of(rivals[rival])].push_back(rival);
  std::vector<Assignment> assignments;
  for (const std::vector<size_t>& allowed : by_layout | std::views::values)
    assignments.push_back(cheapest_assignment(costs, allowed));
  const std::vector<size_t> serving = std::ranges::min(assignments, {}, &Assignment::cost).rivals;

  RangeSplit split{task.name, context_.elapsed_s(), best->id, {{rivals[serving.front()].trial, 0}}};
  for (size_t step = 1; step < order.size(); ++step) {
    const size_t before = serving[step - 1], after = serving[step];
    if (before == after) continue;
    const auto ratio = [&](size_t size) { return std::log(latency(size, after) / latency(size, before)); };
    split.parts.push_back(
        {rivals[after].trial, crossing(rivals[before].schedule, rivals[after].schedule,
                                       {task.timed_sizes[order[step - 1]], task.timed_sizes[order[step]]},
                                       {ratio(order[step - 1]), ratio(order[step])})});
  }
  for (size_t size = 0; size < results.size(); ++size) {
    split.whole_ms.push_back(latency(size, 0));
    const int trial = part_at(split, task, task.timed_sizes[size]).trial;
    split.by_size_ms.push_back(
        latency(size, std::ranges::find(rivals, trial, &Entrant::trial) - rivals.begin()));
  }
  context_.record(split);
}

}  // namespace runnel
