#include "sessions/analysis/wording.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "sessions/analysis/timing.h"

namespace runnel {
namespace {

/// Such as "1.38x as fast as" or "a tie with".
std::string against_text(const Timing& one, const Timing& other) {
  return contest_text(one, other) + (is_tie(one, other) ? " with" : " as");
}

std::string lost_cores_text(const SessionState& state) {
  constexpr size_t kRecent = 16;
  const std::span recent = std::span(state.trials()).last(std::min(kRecent, state.trials().size()));
  const auto disturbed =
      std::ranges::count_if(recent, [](const Trial& trial) { return trial.result.is_disturbed; });
  if (disturbed > 1 || (disturbed == 1 && recent.back().result.is_disturbed)) {
    return fmt::format(
        "Other programs took the cores from {} of the last {} trials, which are marked as disturbed.",
        disturbed, recent.size());
  }
  const std::optional<Timing> kernels = kernels_timing(state);
  if (!kernels || !kernels->is_disturbed) return {};
  return "Some of the best times were taken on a busy machine. Tuning on a quiet one times them again.";
}

std::string outputs_text(const PeerRace& race) {
  const bool is_narrow = race.numbers != PeerRace{}.numbers;
  if (race.max_error == 0) return "The outputs are equal.";
  if (race.tolerance > 0) {
    return fmt::format("The outputs' RMS error is {:.2g}, {} the tolerance {}{}.", race.rms_error,
                       outputs_agree(race) ? "within" : "OVER", race.tolerance,
                       outputs_agree(race) ? "" : ", which holds only for inputs like its samples");
  }
  if (outputs_agree(race)) {
    return fmt::format("{} outputs differ by at most {:.1e} of the largest.",
                       is_narrow ? "With " + race.numbers + " numbers, the" : "The", race.max_error);
  }
  if (race.max_error < 1e9)
    return fmt::format("The outputs DIFFER, by up to {:.2g} of the largest.", race.max_error);
  return "The outputs DIFFER beyond measure.";
}

}  // namespace

std::string figure_text(std::optional<double> value) {
  if (!value) return "-";
  // From 9.995 on, the digits are those of 10.
  const double rounded_up = *value / 0.9995;
  const int decimals =
      *value > 0 ? std::clamp(2 - static_cast<int>(std::floor(std::log10(rounded_up))), 0, 9) : 0;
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

std::string effort_text(const SessionState& state) {
  const size_t count = state.trials().size();
  std::string text =
      fmt::format("{} trial{} in {}", count, count == 1 ? "" : "s", clock_text(state.elapsed_s()));
  if (state.failed_trials() > 0) text += fmt::format(", {} failed", state.failed_trials());
  if (const size_t lines = state.damaged_lines(); lines > 0) {
    text += fmt::format(", {} damaged line{} of the log skipped", lines, lines == 1 ? "" : "s");
  }
  return text;
}

std::string summary_text(const SessionState& state) {
  const std::string totals = totals_text(state);
  return (totals.empty() ? "" : totals + "; ") + effort_text(state);
}

std::string totals_text(const SessionState& state) {
  std::optional<Timing> before = default_kernels_timing(state);
  std::optional<Timing> after = kernels_timing(state);
  if (!before || !after) return {};
  std::string text;
  const bool one_kernel = !state.header().kernels_take_turns();
  if (state.header().predict_only) {
    text = "predicted, not measured: ";
    before->is_predicted = after->is_predicted = false;
  } else if (!one_kernel && !state.model_timings().empty()) {
    const ModelTiming& whole = state.model_timings().back();
    text = fmt::format("whole model {}{}; ", timing_text(whole.timing),
                       whole.is_current ? "" : " with earlier schedules");
  }
  const bool is_mean = std::ranges::any_of(state.tasks(), &Task::has_range);
  return text + fmt::format("{} {}{}, {} the default's {}", one_kernel ? "best" : "kernels sum to",
                            timing_text(*after), is_mean ? " in the mean over the sizes" : "",
                            against_text(*after, *before), timing_text(*before));
}

std::string outcome_text(const SessionState& state, size_t position) {
  const Measurement& result = state.trials()[position].result;
  const std::optional<Timing> timing = timing_of(state, position);
  if (!timing) return status_name(result.status) + ": " + result.message;
  if (timing->is_predicted) return timing_text(*timing) + ", never run";
  return timing_text(*timing) + (state.was_raced(position) ? ", retimed" : ", timed once");
}

std::string busy_machine_text(const SessionState& state) {
  constexpr size_t kRecent = 4;
  constexpr double kPlainDisturbance = 1.5;
  const std::span recent =
      std::span(state.disturbances()).last(std::min(kRecent, state.disturbances().size()));
  const auto disturbed = std::ranges::count_if(recent, [](double slowdown) { return slowdown > 1; });
  if (disturbed < 2 && (disturbed == 0 || recent.back() < kPlainDisturbance)) return lost_cores_text(state);
  return fmt::format(
      "The machine was busy in {} of the last {} races: known kernels ran up to {:.1f}x as slowly. The "
      "figures of the undisturbed races stand.",
      disturbed, recent.size(), std::ranges::max(recent));
}

std::string model_gap_text(const SessionState& state) {
  constexpr double kPlainGap = 1.25;
  // A run of the model also hands its inputs and outputs over.
  constexpr double kOverheadMs = 0.05;
  if (state.model_timings().empty() || !state.header().kernels_take_turns()) return {};
  const ModelTiming& whole = state.model_timings().back();
  if (!whole.kernels_ms) return {};
  const auto [shorter_ms, longer_ms] = std::minmax({whole.timing.ms, *whole.kernels_ms});
  if (longer_ms <= kPlainGap * shorter_ms + kOverheadMs) return {};
  const char* reason =
      whole.timing.ms > *whole.kernels_ms
          ? "Either the machine was busy, or the kernels are slower inside the model than alone."
          : "The kernels were probably timed on a busy machine.";
  return fmt::format("The whole model took {}, while its kernels summed to {}. {}", timing_text(whole.timing),
                     time_text(whole.kernels_ms), reason);
}

std::string warnings_text(const SessionState& state) {
  const std::string gap = model_gap_text(state);
  const std::string busy = busy_machine_text(state);
  return gap + (gap.empty() || busy.empty() ? "" : " ") + busy;
}

// One number that is rounded the other way sends the two runs of a narrow model apart.
bool outputs_agree(const PeerRace& race) {
  if (race.tolerance > 0) return race.rms_error <= race.tolerance;
  return race.max_error <= (race.numbers != PeerRace{}.numbers ? 0.1 : 1e-3);
}

std::string race_text(const PeerRace& race, const Target& target) {
  const Timing ours = measured_timing(race.latency_ms, race.interval_ms);
  const Timing theirs = measured_timing(race.peer_ms, race.peer_interval_ms);
  const bool is_on_other_device = target.has_own_memory() && race.provider.starts_with("CPU");
  return fmt::format(
      "{}Runnel takes {} and {}{} takes {}: that is {} ({:.2f}x to {:.2f}x in single turns). {}",
      race.sizes.empty() ? "" : "At " + sizes_text(race.sizes) + ", ", timing_text(ours), race.peer,
      is_on_other_device ? ", on the CPU," : "", timing_text(theirs), contest_text(ours, theirs),
      race.lowest_speedup, race.highest_speedup, outputs_text(race));
}

std::string confirmation_text(const SessionState& state) {
  const std::optional<Confirmation>& last = state.confirmation();
  if (!last) return {};
  const Timing ended = measured_timing(last->ended_ms, last->ended_interval_ms);
  const Timing began = measured_timing(last->began_ms, last->began_interval_ms);
  std::string text = fmt::format("The last tuning run left the whole model at {}, {} the {} before it.",
                                 timing_text(ended), against_text(ended, began), timing_text(began));
  const size_t changes = last->changes.size();
  if (changes == 0) return text;
  return text + fmt::format(" Inside it, another schedule than the best alone won for {} task{}.", changes,
                            changes == 1 ? "" : "s");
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
