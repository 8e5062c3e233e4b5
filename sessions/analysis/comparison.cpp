#include <algorithm>

#include "sessions/analysis/verdict.h"

namespace runnel {
namespace {

bool is_of(const Trial& trial, const NamedSchedule& schedule) {
  return trial.sketch == schedule.sketch && trial.knobs == schedule.knobs;
}

Timing retimed(const Retiming& pass, int trial) {
  Timing timing{.ms = pass.latency_ms.at(trial), .is_disturbed = pass.disturbed};
  if (const auto ends = pass.interval_ms.find(trial); ends != pass.interval_ms.end())
    timing.interval = ConfidenceInterval{ends->second.front(), ends->second.back()};
  return timing;
}

}  // namespace

const Trial* latest_trial_of(const SessionState& state, size_t task, const NamedSchedule& schedule) {
  const std::vector<size_t>& positions = state.progress(task).trials;
  const auto found = std::find_if(positions.rbegin(), positions.rend(),
                                  [&](size_t position) { return is_of(state.trials()[position], schedule); });
  return found == positions.rend() ? nullptr : &state.trials()[*found];
}

std::vector<std::optional<Timing>> side_by_side(const SessionState& state, size_t task,
                                                const std::vector<NamedSchedule>& schedules) {
  std::vector<std::optional<Timing>> figures(schedules.size());
  const auto has_both = [&] { return figures.at(0) && figures.at(1); };
  if (state.header().predict_only) {
    for (size_t s = 0; s < schedules.size(); ++s) {
      const Trial* trial = latest_trial_of(state, task, schedules[s]);
      if (trial != nullptr && trial->origin == kManualOrigin && trial->figure_ms())
        figures[s] = Timing{.ms = trial->predicted_ms, .is_predicted = true};
    }
  }
  const std::vector<Retiming>& passes = state.progress(task).retimings;
  for (size_t left = passes.size(); left > 0 && !has_both(); --left) {
    std::ranges::fill(figures, std::nullopt);
    for (const auto& [id, latency_ms] : passes[left - 1].latency_ms) {
      for (size_t s = 0; s < schedules.size(); ++s) {
        if (is_of(state.trial_numbered(id), schedules[s])) figures[s] = retimed(passes[left - 1], id);
      }
    }
  }
  if (!has_both()) figures.clear();
  return figures;
}

}  // namespace runnel
