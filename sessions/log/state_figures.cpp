// The part of `SessionState` that gives its times and rates. It changes nothing.

#include <algorithm>

#include "sessions/log/state.h"

namespace runnel {

Timing measured_timing(double ms, ConfidenceInterval interval) {
  const bool holds = interval.low > 0 && interval.low <= ms && ms <= interval.high;
  return {ms, holds ? std::optional(interval) : std::nullopt};
}

DeviceLimits highest_of(const DeviceLimits& one, const DeviceLimits& other) {
  DeviceLimits highest{.gflops = std::max(one.gflops, other.gflops),
                       .memory_gb_s = std::max(one.memory_gb_s, other.memory_gb_s)};
  for (size_t level = 0; level < highest.cache_gb_s.size(); ++level)
    highest.cache_gb_s[level] = std::max(one.cache_gb_s[level], other.cache_gb_s[level]);
  return highest;
}

double TaskProgress::drift() const {
  if (default_history_ms.empty()) return 0;
  const auto [fastest, slowest] = std::ranges::minmax(default_history_ms);
  return slowest / fastest - 1;
}

std::vector<std::pair<double, double>> SessionState::total_history() const {
  std::vector<std::pair<double, double>> history;
  history.reserve(totals_.size());
  for (const TaskProgress::Standing& total : totals_) history.emplace_back(total.elapsed_s, total.best_ms);
  return history;
}

RangeSplit SessionState::parts_of(size_t task) const {
  const Trial* best = best_trial(task);
  if (best == nullptr) return {tasks()[task].name};
  const std::optional<RangeSplit>& split = progress_[task].split;
  if (split && split->whole == best->id) return *split;
  return {best->task,      best->elapsed_s,         best->id,
          {{best->id, 0}}, best->result.by_size_ms, best->result.by_size_ms};
}

// A probe that met a busy machine must not retire a task.
KnownLimits SessionState::known_limits() const {
  const DeviceLimits nominal{.gflops = header_.target.nominal_gflops(),
                             .memory_gb_s = header_.target.gpu.bandwidth_gb_s};
  return {highest_of(limits_.probed, nominal), highest_of(limits_.seen, nominal)};
}

Timing SessionState::own_timing(size_t position) const {
  if (was_raced(position)) return raced_.at(position);
  const Measurement& result = trials_[position].result;
  Timing timing{.ms = trials_[position].figure_ms().value(),
                .is_predicted = result.status == TrialStatus::Predicted,
                .is_disturbed = result.is_disturbed};
  if (result.samples_ms.size() > 1) timing.interval = median_interval(result.samples_ms);
  return timing;
}

std::optional<double> SessionState::standing_ms(size_t position) const {
  const TaskProgress& progress = progress_[task_named(trials_[position].task)];
  if (position == progress.best) return progress.best_ms;
  return was_raced(position) ? raced_.at(position).ms : trials_[position].figure_ms();
}

std::optional<Timing> SessionState::standing(size_t position) const {
  const std::optional<double> ms = standing_ms(position);
  if (!ms) return {};
  const Timing own = own_timing(position);
  if (own.ms == *ms) return own;
  // A best is never shown as slower than the default, or than the best before it on a machine that was
  // faster.
  const TaskProgress& progress = progress_[task_named(trials_[position].task)];
  if (ms == progress.default_ms) return own_timing(progress.default_trial.value());
  return Timing{.ms = *ms, .is_disturbed = true};
}

bool SessionState::is_only_disturbed(size_t position) const {
  return trials_[position].result.is_disturbed && own_timing(position).is_disturbed;
}

std::optional<double> SessionState::steady_ms(size_t position) const {
  const Trial& trial = trials_[position];
  const std::optional<double> figure =
      trial.result.is_disturbed ? own_timing(position).ms : trial.figure_ms();
  return figure ? std::optional(*figure / slowdowns_[position]) : std::nullopt;
}

std::optional<double> SessionState::total_ms(std::optional<double> TaskProgress::* figure) const {
  double total = 0;
  for (const size_t task : current_tasks()) {
    const std::optional<double>& each = progress_[task].*figure;
    if (!each) return {};
    total += *each * tasks()[task].count;
  }
  return total;
}

}  // namespace runnel
