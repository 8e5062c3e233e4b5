#include "sessions/analysis/model_figures.h"

#include "sessions/log/size_times.h"

namespace runnel {
namespace {

TaskFigures figures_of_task(const SessionState& state, size_t task, const SizeValues& timed) {
  if (!state.tasks()[task].has_range() || timed.empty())
    return {best_timing(state, task), default_timing(state, task)};
  const std::optional<size_t> size = position_of(timed, state.tasks()[task]);
  const TimesBySize times = times_by_size(state, task);
  TaskFigures figures;
  if (size && !times.best_ms.empty()) figures.best = Timing{times.best_ms[*size]};
  if (size && !times.default_ms.empty()) figures.untuned = Timing{times.default_ms[*size]};
  return figures;
}

/// A session that predicts has only the means over a range.
SizeValues measured_sizes(const SessionState& state, const SizeValues& timed) {
  return state.header().predict_only ? SizeValues{} : timed;
}

}  // namespace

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
            kernels_timing(state), default_kernels_timing(state)};
  }
  ModelFigures figures;
  if (state.races_by_size().contains(timed)) {
    figures.race = state.races_by_size().at(timed);
    figures.whole = measured_timing(figures.race->latency_ms, figures.race->interval_ms);
  }
  for (const TotalAtSize& total : totals_by_size(state)) {
    if (total.sizes != timed) continue;
    if (total.best_ms) figures.kernels = Timing{*total.best_ms};
    if (total.default_ms) figures.untuned = Timing{*total.default_ms};
  }
  return figures;
}

}  // namespace runnel
