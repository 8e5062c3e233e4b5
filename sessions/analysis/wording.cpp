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

std::string time_text(std::optional<double> ms) {
  if (!ms) return "-";
  constexpr double kRoundsToNextUnit = 999.5;
  double value = *ms * 1e6;
  for (const char* unit : {"ns", "µs", "ms"}) {
    if (value < kRoundsToNextUnit) return figure_text(value) + " " + unit;
    value /= 1000;
  }
  return figure_text(value) + " s";
}

std::string interval_text(const std::optional<ConfidenceInterval>& interval) {
  return interval ? figure_text(interval->low) + " to " + figure_text(interval->high) : "-";
}

std::string speed_up_text(std::optional<double> before_ms, std::optional<double> after_ms) {
  return before_ms && after_ms ? fmt::format("{:.2f}x", *before_ms / *after_ms) : "-";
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
  const std::string totals = totals_text(state);
  return totals.empty() ? text : text + "; " + totals;
}

std::string totals_text(const SessionState& state) {
  const std::optional<double> before = state.total_ms(&TaskProgress::default_ms);
  const std::optional<double> after = state.total_ms(&TaskProgress::best_ms);
  if (!before || !after) return {};
  const bool one_kernel = !state.header().kernels_take_turns();
  const bool is_mean = std::ranges::any_of(state.tasks(), &Task::has_range);
  return fmt::format("{}{} {} ms{}, {} the speed of the default's {} ms",
                     state.header().predict_only ? "predicted, not measured: " : "",
                     one_kernel ? "best" : "kernels sum to", figure_text(after),
                     is_mean ? " in the mean over the sizes" : "", speed_up_text(before, after),
                     figure_text(before));
}

std::string outcome_text(const SessionState& state, size_t position) {
  const Measurement& result = state.trials()[position].result;
  const std::optional<double> figure = state.standing_ms(position);
  if (!figure) return status_name(result.status) + ": " + result.message;
  return figure_text(figure) + (result.status == TrialStatus::Predicted ? " ms predicted, never run"
                                : state.was_raced(position)             ? " ms, retimed"
                                                                        : " ms, timed once");
}

std::string busy_machine_text(const SessionState& state) {
  constexpr size_t kRecent = 4;
  constexpr double kPlainDisturbance = 1.5;
  const std::span recent =
      std::span(state.disturbances()).last(std::min(kRecent, state.disturbances().size()));
  const auto disturbed = std::ranges::count_if(recent, [](double slowdown) { return slowdown > 1; });
  if (disturbed < 2 && (disturbed == 0 || recent.back() < kPlainDisturbance)) return {};
  return fmt::format(
      "The machine was busy in {} of the last {} races: known kernels ran up to {:.1f}x as slowly. The "
      "figures of the undisturbed races stand.",
      disturbed, recent.size(), std::ranges::max(recent));
}

// One number that is rounded the other way sends the two runs of a narrow model apart.
bool outputs_agree(const PeerRace& race) {
  return race.max_error <= (race.numbers != PeerRace{}.numbers ? 0.1 : 1e-3);
}

std::string race_text(const PeerRace& race, const Target& target) {
  const bool is_narrow = race.numbers != PeerRace{}.numbers;
  const bool is_on_other_device = target.has_own_memory() && race.provider.starts_with("CPU");
  const std::string outputs =
      race.max_error == 0 ? "The outputs are equal."
      : outputs_agree(race)
          ? fmt::format("{} outputs differ by at most {:.1e} of the largest.",
                        is_narrow ? "With " + race.numbers + " numbers, the" : "The", race.max_error)
      : race.max_error < 1e9
          ? fmt::format("The outputs DIFFER, by up to {:.2g} of the largest.", race.max_error)
          : "The outputs DIFFER beyond measure.";
  return (race.sizes.empty() ? "" : "At " + sizes_text(race.sizes) + ", ") +
         fmt::format(
             "Runnel takes {} ms and {}{} takes {} ms: Runnel runs at {} its speed ({:.2f} to {:.2f} in "
             "single "
             "turns). {}",
             figure_text(race.latency_ms), race.peer, is_on_other_device ? ", on the CPU," : "",
             figure_text(race.peer_ms), speed_up_text(race.peer_ms, race.latency_ms), race.lowest_speedup,
             race.highest_speedup, outputs);
}

std::string confirmation_text(const SessionState& state) {
  const std::optional<Confirmation>& last = state.confirmation();
  if (!last) return {};
  const size_t changes = last->changes.size();
  return fmt::format("The whole model takes {} ms, and took {} ms before the last tuning run.",
                     figure_text(last->ended_ms), figure_text(last->began_ms)) +
         (changes == 0 ? ""
                       : fmt::format(" Inside it, another schedule than the best alone won for {} task{}.",
                                     changes, changes == 1 ? "" : "s"));
}

std::string comparison_text(const SessionState& state) {
  const std::optional<Comparison>& last = state.comparison();
  if (!last) return {};
  const size_t since = state.trials().size() - std::min(last->trials, state.trials().size());
  const bool is_mean = last->race.sizes.empty() && !state.races_by_size().empty();
  return (is_mean ? "In the geometric mean over the typical sizes, " : "") +
         race_text(last->race, state.header().target) +
         (since == 0 ? "" : fmt::format(" That was {} trial{} ago.", since, since == 1 ? "" : "s"));
}

double budget_spent(const TuneSettings& settings, size_t trials, double seconds) {
  const double by_time = settings.seconds ? seconds / *settings.seconds : 0;
  const double by_trials = settings.trials ? static_cast<double>(trials) / *settings.trials : 0;
  return std::min(std::max(by_time, by_trials), 1.0);
}

std::string time_left_text(const TuneSettings& settings, size_t trials, double seconds) {
  const double spent = budget_spent(settings, trials, seconds);
  if (!settings.has_budget()) return "until little is left to gain";
  if (!settings.trials && !settings.seconds) return "until each task has spent its budget";
  if (!settings.trials) return clock_text(settings.seconds.value_or(0) - seconds) + " left";
  return spent > 0 ? "about " + clock_text(seconds / spent - seconds) + " left" : "starting";
}

}  // namespace runnel
