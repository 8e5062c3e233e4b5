#include "sessions/analysis/wording.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace runnel {

std::string figure_text(std::optional<double> value) {
  if (!value) return "-";
  const int decimals =
      *value > 0 ? std::clamp(2 - static_cast<int>(std::floor(std::log10(*value))), 0, 9) : 0;
  return fmt::format("{:.{}f}", *value, decimals);
}

std::string interval_text(const std::optional<ConfidenceInterval>& interval) {
  return interval ? figure_text(interval->low) + " to " + figure_text(interval->high) : "-";
}

std::string speed_up_text(std::optional<double> before_ms, std::optional<double> after_ms) {
  return before_ms && after_ms ? fmt::format("{:.2f}x", *before_ms / *after_ms) : "-";
}

std::string bytes_text(double bytes) {
  for (const char* unit : {"B", "KiB", "MiB"}) {
    if (bytes < 999.5) return fmt::format("{:.3g} {}", bytes, unit);
    bytes /= 1024;
  }
  return fmt::format("{:.3g} GiB", bytes);
}

std::string clock_text(double seconds) {
  const int64_t whole = std::llround(std::clamp(seconds, 0.0, 1e12));
  return fmt::format("{}:{:02}", whole / 60, whole % 60);
}

std::optional<double> gflops(const Task& task, std::optional<double> latency_ms) {
  if (!latency_ms) return {};
  return task.flops / *latency_ms / 1e6;
}

std::string summary_text(const SessionState& state) {
  const size_t count = state.trials().size();
  std::string text =
      fmt::format("{} trial{} in {}", count, count == 1 ? "" : "s", clock_text(state.elapsed_s()));
  if (state.failed_trials() > 0) text += fmt::format(", {} failed", state.failed_trials());
  if (const size_t lines = state.damaged_lines(); lines > 0) {
    text += fmt::format(", {} damaged line{} of the log skipped", lines, lines == 1 ? "" : "s");
  }
  const std::optional<double> before = state.total_ms(&TaskProgress::default_ms);
  const std::optional<double> after = state.total_ms(&TaskProgress::best_ms);
  if (!before || !after) return text;
  const bool one_kernel = state.tasks().size() == 1 && state.tasks().front().count == 1;
  return text + fmt::format("; {}{} {} ms, {} the default",
                            state.header().predict_only ? "predicted, not measured: " : "",
                            one_kernel ? "best" : "kernels sum to", figure_text(after),
                            speed_up_text(before, after));
}

double budget_spent(const TuneSettings& settings, size_t trials, double seconds) {
  const std::optional<double> time_budget = settings.time_budget();
  const double by_time = time_budget ? seconds / *time_budget : 0;
  const double by_trials = settings.trials ? static_cast<double>(trials) / *settings.trials : 0;
  return std::min(std::max(by_time, by_trials), 1.0);
}

std::string time_left_text(const TuneSettings& settings, size_t trials, double seconds) {
  const double spent = budget_spent(settings, trials, seconds);
  if (!settings.trials && !settings.time_budget()) return "until each task has spent its budget";
  if (!settings.trials) return clock_text(settings.time_budget().value_or(0) - seconds) + " left";
  return spent > 0 ? "about " + clock_text(seconds / spent - seconds) + " left" : "starting";
}

}  // namespace runnel
