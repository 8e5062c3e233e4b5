#include "sessions/tuning/task_scheduler.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "sessions/log/size_times.h"

namespace runnel {
namespace {

constexpr size_t kHistoryRounds = 3;
constexpr double kHistoryWeight = 0.2;
/// Far from the roofline something else is the limit, and the distance says no more.
constexpr double kMaxRoom = 0.4;
constexpr double kStaleRoundsThatHalveHope = 4;
/// A trial's cost follows from its timings and not from the clock, so that equal timings give equal choices.
constexpr double kBuildMs = 45;
constexpr double kRunsInTrial = 8;

/// The time of all a task's kernels. Over ranges it is the root mean square of their share, so that a task
/// which is large at only one size is not neglected.
double weight_of(const SessionState& state, size_t task) {
  const std::vector<double> shares = shares_by_size(state, task);
  return shares.empty() ? state.progress(task).latest_ms.value_or(0) * state.tasks()[task].count
                        : std::sqrt(std::inner_product(shares.begin(), shares.end(), shares.begin(), 0.0));
}

/// Milliseconds off the model's latency, for each millisecond of tuning; up to a factor that all tasks share.
double expected_gain(const SessionState& state, const OpenTask& task) {
  const TaskProgress& progress = state.progress(task.index);
  if (!progress.latest_ms) return 0;
  const double best = *progress.latest_ms;
  const auto recent = std::span(progress.gains).last(std::min(kHistoryRounds, progress.gains.size()));
  const double past = std::accumulate(recent.begin(), recent.end(), 0.0) / kHistoryRounds;
  const double room = std::clamp(1 - task.roofline_ms / best, kMinGain, kMaxRoom);
  const double hope = room / static_cast<double>(progress.gains.size()) /
                      (1 + static_cast<double>(progress.stale_rounds) / kStaleRoundsThatHalveHope);
  return weight_of(state, task.index) * std::lerp(hope, past, kHistoryWeight) /
         (kBuildMs + kRunsInTrial * best);
}

}  // namespace

std::vector<Work> works_in(const Task& task, const SearchSpace& space) {
  std::vector<Work> works;
  works.reserve(space.sketch_count());
  for (size_t sketch = 0; sketch < space.sketch_count(); ++sketch)
    works.push_back(work_in(task, space[sketch].sketch()));
  return works;
}

double roofline_ms(const SessionState& state, size_t task, const std::vector<Work>& works) {
  const Target& target = state.header().target;
  const KnownLimits limits = state.known_limits();
  const auto least = std::ranges::min_element(
      works, {}, [&](const Work& work) { return bound_of(work, target, limits.seen).ms; });
  const Bound bound = bound_at(*least, state.progress(task).latest_ms.value_or(INFINITY), target, limits);
  return bound.is_corrected ? 0 : bound.ms;
}

size_t pick_task(const SessionState& state, const std::vector<OpenTask>& candidates) {
  std::vector<std::tuple<bool, double, size_t>> ranking;
  for (const OpenTask& task : candidates) {
    const TaskProgress& progress = state.progress(task.index);
    const bool started = !progress.gains.empty();
    const double worth = started ? expected_gain(state, task) : weight_of(state, task.index);
    ranking.emplace_back(started, -worth, task.index);
  }
  return std::get<size_t>(std::ranges::min(ranking));
}

}  // namespace runnel
