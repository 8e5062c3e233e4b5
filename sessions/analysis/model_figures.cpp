#include "sessions/analysis/model_figures.h"

#include "sessions/log/size_times.h"

namespace runnel {
namespace {

TaskFigures figures_of_task(const SessionState& state, size_t task, const SizeValues& timed) {
  if (!state.tasks()[task].has_range() || timed.empty())
    return {best_timing(state, task), state.progress(task).default_ms};
  const std::optional<size_t> size = position_of(timed, state.tasks()[task]);
  const TimesBySize times = times_by_size(state, task);
  TaskFigures figures;
  if (size && !times.best_ms.empty()) figures.best = Timing{times.best_ms[*size]};
  if (size && !times.default_ms.empty()) figures.default_ms = times.default_ms[*size];
  return figures;
}

/// A session that predicts has only the means over a range.
SizeValues measured_sizes(const SessionState& state, const SizeValues& timed) {
  return state.header().predict_only ? SizeValues{} : timed;
}

Timing timing_with(double ms, const ConfidenceInterval& interval) {
  return {ms, interval.high > 0 ? std::optional(interval) : std::nullopt};
}

}  // namespace

Timing own_timing(const PeerRace& race) { return timing_with(race.latency_ms, race.interval_ms); }
Timing peer_timing(const PeerRace& race) { return timing_with(race.peer_ms, race.peer_interval_ms); }

std::vector<TaskFigures> task_figures(const SessionState& state, const SizeValues& timed) {
  std::vector<TaskFigures> all(state.tasks().size());
  double total_ms = 0;
  for (const size_t task : state.current_tasks()) {
    TaskFigures& own = all[task] = figures_of_task(state, task, measured_sizes(state, timed));
    if (own.best) own.share = state.tasks()[task].count * own.best->ms;
    total_ms += own.share;
  }
  for (TaskFigures& own : all) {
    if (total_ms > 0) own.share /= total_ms;
  }
  return all;
}

ModelFigures model_figures(const SessionState& state, const SizeValues& timed) {
  if (measured_sizes(state, timed).empty()) {
    return {whole_model_timing(state),
            state.comparison() ? std::optional(state.comparison()->race) : std::nullopt,
            kernels_timing(state), state.total_ms(&TaskProgress::default_ms)};
  }
  ModelFigures figures;
  if (state.races_by_size().contains(timed)) {
    figures.race = state.races_by_size().at(timed);
    figures.whole = own_timing(*figures.race);
  }
  for (const TotalAtSize& total : totals_by_size(state)) {
    if (total.sizes != timed) continue;
    if (total.best_ms) figures.kernels = Timing{*total.best_ms};
    figures.default_ms = total.default_ms;
  }
  return figures;
}

}  // namespace runnel
