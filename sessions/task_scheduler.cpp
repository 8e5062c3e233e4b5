#include "sessions/task_scheduler.h"

#include <algorithm>

#include "engine/schedule/structure.h"

namespace runnel {
namespace {

constexpr size_t kHistoryRounds = 3;
constexpr double kHistoryWeight = 0.2;
/// A task is expected to come within this factor of the best rate among similar tasks.
constexpr double kSimilarRateSlack = 2;

bool is_compute_bound(const Task& task) { return has_reuse(heaviest_stage(task.computation)); }

/// In flops for each millisecond.
double best_similar_rate(const SessionState& state, size_t task) {
  double rate = 0;
  for (size_t other = 0; other < state.tasks().size(); ++other) {
    const std::optional<double> best = state.progress(other).best_ms;
    if (best && is_compute_bound(state.tasks()[other]) == is_compute_bound(state.tasks()[task])) {
      rate = std::max(rate, state.tasks()[other].flops / *best);
    }
  }
  return rate;
}

/// The expected change of the model's latency, in milliseconds; negative is good.
double expected_change(const SessionState& state, size_t task) {
  const std::vector<double>& history = state.progress(task).best_ms_by_round;
  const double best = state.progress(task).best_ms.value_or(0);
  const double earlier =
      history.size() > kHistoryRounds ? history[history.size() - 1 - kHistoryRounds] : best;
  // Races report fresh figures, so the best can rise by noise. That says nothing against the task.
  const double past = std::min(best - earlier, 0.0) / kHistoryRounds;
  double hoped = best - best / static_cast<double>(history.size());
  if (const double rate = best_similar_rate(state, task); rate > 0) {
    hoped = std::min(hoped, kSimilarRateSlack * state.tasks()[task].flops / rate);
  }
  return state.tasks()[task].count * (kHistoryWeight * past + (1 - kHistoryWeight) * (hoped - best));
}

}  // namespace

size_t pick_task(const SessionState& state, const std::vector<size_t>& candidates) {
  std::vector<std::tuple<bool, double, size_t>> ranking;
  for (const size_t task : candidates) {
    const TaskProgress& progress = state.progress(task);
    const bool started = !progress.best_ms_by_round.empty();
    ranking.emplace_back(
        started,
        started ? expected_change(state, task) : -progress.best_ms.value_or(0) * state.tasks()[task].count,
        task);
  }
  return std::get<size_t>(std::ranges::min(ranking));
}

}  // namespace runnel
