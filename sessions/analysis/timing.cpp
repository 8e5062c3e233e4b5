#include "sessions/analysis/timing.h"

#include <fmt/format.h>

#include <cmath>

#include "sessions/analysis/wording.h"

namespace runnel {
namespace {

/// A sum is disturbed if such times make up more than this share of it.
constexpr double kDisturbedShareOfSum = 0.05;

ConfidenceInterval span_of(const Timing& timing) {
  return timing.interval.value_or(ConfidenceInterval{timing.ms, timing.ms});
}

CallCounts all_calls(const SessionState& state) {
  CallCounts calls;
  for (const size_t task : state.current_tasks()) calls[task] = state.tasks()[task].count;
  return calls;
}

}  // namespace

std::optional<Timing> timing_of(const SessionState& state, size_t position) {
  return state.standing(position);
}

std::optional<Timing> best_timing(const SessionState& state, size_t task) {
  const std::optional<size_t> best = state.progress(task).best;
  return best ? timing_of(state, *best) : std::nullopt;
}

std::optional<Timing> default_timing(const SessionState& state, size_t task) {
  const std::optional<size_t> position = state.progress(task).default_trial;
  return position ? timing_of(state, *position) : std::nullopt;
}

// The kernels' errors come from one machine and need not cancel, so the ends of their intervals add up.
std::optional<Timing> calls_timing(const SessionState& state, const CallCounts& calls,
                                   TimingOfTask* timing_of_task) {
  if (calls.empty()) return {};
  Timing sum{.is_predicted = state.header().predict_only};
  ConfidenceInterval ends{0, 0};
  double disturbed_ms = 0;
  for (const auto& [task, count] : calls) {
    const std::optional<Timing> each = timing_of_task(state, task);
    if (!each) return {};
    sum.ms += count * each->ms;
    ends.low += count * span_of(*each).low;
    ends.high += count * span_of(*each).high;
    if (each->interval) sum.interval.emplace();
    if (each->is_disturbed) disturbed_ms += count * each->ms;
  }
  if (sum.interval) sum.interval = ends;
  sum.is_disturbed = disturbed_ms > kDisturbedShareOfSum * sum.ms;
  return sum;
}

std::optional<Timing> kernels_timing(const SessionState& state) {
  return calls_timing(state, all_calls(state));
}

std::optional<Timing> default_kernels_timing(const SessionState& state) {
  return calls_timing(state, all_calls(state), default_timing);
}

std::optional<Timing> whole_model_timing(const SessionState& state) {
  if (state.model_timings().empty()) return {};
  return state.model_timings().back().timing;
}

bool is_tie(const Timing& one, const Timing& other) {
  const bool overlap = span_of(one).low <= span_of(other).high && span_of(other).low <= span_of(one).high;
  return overlap || std::abs(one.ms / other.ms - 1) < kMinGain;
}

std::string timing_text(const Timing& timing) {
  std::string text = time_text(timing.ms);
  if (timing.is_predicted) return text + " predicted";
  if (timing.interval) {
    const double reach = std::max(timing.interval->high - timing.ms, timing.ms - timing.interval->low);
    text += fmt::format(" ±{:.0f}%", std::ceil(100 * reach / timing.ms));
  }
  return timing.is_disturbed ? text + ", disturbed" : text;
}

std::string timing_text(const std::optional<Timing>& timing) { return timing ? timing_text(*timing) : "-"; }

std::string gain_text(const std::optional<Timing>& before, const std::optional<Timing>& after) {
  if (!before || !after) return "-";
  return is_tie(*before, *after) ? "a tie" : speed_up_text(before->ms, after->ms);
}

std::string timing_details(const Timing& timing) {
  if (timing.is_predicted) return "This is the cost model's estimate. Nothing was run.";
  const std::string caution =
      timing.is_disturbed ? " Other programs kept the machine busy, so the true time may be much shorter."
                          : "";
  if (!timing.interval) return "The log has no interval for this time." + caution;
  return fmt::format("The median lies between {} and {}.{}", time_text(timing.interval->low),
                     time_text(timing.interval->high), caution);
}

std::string contest_text(const Timing& one, const Timing& other) {
  return is_tie(one, other) ? "a tie" : speed_up_text(other.ms, one.ms) + " as fast";
}

}  // namespace runnel
