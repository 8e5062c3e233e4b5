#include "sessions/tuning/transfer.h"

#include <algorithm>
#include <cmath>

#include "engine/schedule/structure.h"
#include "sessions/log/resolution.h"

namespace runnel {
namespace {

constexpr size_t kMaxSeedTimings = 4096;
constexpr double kTrustInOtherDevice = 0.3;
constexpr size_t kStarts = 3;

/// How far the extents of two computations' main loops lie apart; infinite if they have other loops.
double distance(const Computation& a, const Computation& b) {
  const std::vector<Axis> first = heaviest_stage(a).all_axes();
  const std::vector<Axis> second = heaviest_stage(b).all_axes();
  if (!std::ranges::equal(first, second, {}, &Axis::name, &Axis::name)) return INFINITY;
  double sum = 0;
  for (size_t axis = 0; axis < first.size(); ++axis) {
    sum += std::abs(
        std::log(static_cast<double>(first[axis].largest()) / static_cast<double>(second[axis].largest())));
  }
  return sum;
}

/// Of the trials at `positions`, which were all measured. Each retiming is first brought to the level of the
/// trials' own figures, since the machine drifts between them.
std::vector<double> agreed_figures(const SessionState& state, size_t task,
                                   const std::vector<size_t>& positions) {
  std::map<int, std::vector<double>> logarithms;
  for (const size_t position : positions) {
    logarithms[state.trials()[position].id] = {std::log(state.steady_ms(position).value())};
  }
  for (const Retiming& pass : state.progress(task).retimings) {
    std::vector<double> shifts;
    for (const auto& [trial, latency_ms] : pass.latency_ms) {
      if (logarithms.contains(trial)) shifts.push_back(std::log(latency_ms) - logarithms[trial].front());
    }
    const double shift = shifts.empty() ? 0 : median(shifts);
    for (const auto& [trial, latency_ms] : pass.latency_ms) {
      if (logarithms.contains(trial)) logarithms[trial].push_back(std::log(latency_ms) - shift);
    }
  }
  std::vector<double> figures(positions.size());
  std::ranges::transform(positions, figures.begin(), [&](size_t position) {
    return std::exp(median(logarithms.at(state.trials()[position].id)));
  });
  return figures;
}

}  // namespace

TaskTimings timings_of(const SessionState& state, size_t task, size_t most) {
  const Task& own = state.tasks()[task];
  const std::vector<size_t>& positions = state.progress(task).trials;
  const SearchSpace space(own.computation, state.header().target, own.cold_constants);
  TaskTimings timings{own.name};
  const size_t middle = own.timed_sizes.size() / 2;  // One size stands for a range.
  std::vector<size_t> measured;
  const size_t taken = std::min(most, positions.size());
  for (size_t pick = 0; pick < taken; ++pick) {
    const size_t position = positions[pick * positions.size() / taken];
    const Trial& trial = state.trials()[position];
    const std::optional<Schedule> schedule = resolve(trial, space).proven();
    if (!schedule || trial.result.status != TrialStatus::Ok) continue;
    const Matrix row = space[schedule->sketch].model_inputs({schedule->knobs}, own.timed_sizes[middle]);
    timings.candidates.emplace_back(row.row(0).begin(), row.row(0).end());
    measured.push_back(position);
  }
  timings.latency_ms = agreed_figures(state, task, measured);
  for (size_t m = 0; own.has_range() && m < measured.size(); ++m) {
    const Trial& trial = state.trials()[measured[m]];
    timings.latency_ms[m] *= trial.result.by_size_ms[middle] / trial.figure_ms().value();
  }
  return timings;
}

void seed_model(CostModel& model, const SessionState& source, const Target& device) {
  const bool same_device = source.header().target.description() == device.description();
  for (size_t task = 0; task < source.tasks().size(); ++task) {
    const TaskTimings timings = timings_of(source, task, kMaxSeedTimings / source.tasks().size());
    if (timings.latency_ms.empty()) continue;
    // A name of its own keeps these timings from competing with this session's.
    const std::string name = source.header().target.description() + " " + source.tasks()[task].key;
    double scale = 1;
    if (!same_device) {
      std::vector<double> ratios = predict_each(model, timings);
      std::ranges::transform(
          ratios, timings.latency_ms, ratios.begin(),
          [](double predicted, double measured) { return std::exp(predicted) / measured; });
      scale = median(ratios);
    }
    for (size_t t = 0; t < timings.latency_ms.size(); ++t) {
      model.observe(name, timings.candidates[t], timings.latency_ms[t] * scale,
                    same_device ? 1 : kTrustInOtherDevice);
    }
  }
}

std::vector<Schedule> starts_from(const SessionState& source, const Task& task, const SearchSpace& space) {
  std::multimap<double, const Trial*> nearest;
  for (size_t other = 0; other < source.tasks().size(); ++other) {
    const Task& known = source.tasks()[other];
    const Trial* best = source.best_trial(other);
    if (&known == &task || best == nullptr || best->origin == "default") continue;
    nearest.emplace(known.key == task.key ? -1 : distance(known.computation, task.computation), best);
  }
  std::vector<Schedule> starts;
  for (const auto& [apart, best] : nearest) {
    if (starts.size() == kStarts) break;
    const std::optional<Schedule> start = space.adapt(best->sketch, best->knobs);
    if (start && std::ranges::find(starts, *start) == starts.end()) starts.push_back(*start);
  }
  return starts;
}

}  // namespace runnel
