#include "sessions/analysis/timing.h"

#include <fmt/format.h>

#include "sessions/analysis/wording.h"

namespace runnel {

std::optional<Timing> timing_of(const SessionState& state, size_t position) {
  const std::optional<double> ms = state.standing_ms(position);
  if (!ms) return {};
  const Measurement& result = state.trials()[position].result;
  if (result.status == TrialStatus::Predicted) return Timing{.ms = *ms, .is_predicted = true};
  return Timing{*ms, median_interval(result.samples_ms)};
}

std::optional<Timing> best_timing(const SessionState& state, size_t task) {
  const std::optional<size_t> best = state.progress(task).best;
  return best ? timing_of(state, *best) : std::nullopt;
}

std::optional<Timing> kernels_timing(const SessionState& state) {
  const std::optional<double> total_ms = state.total_ms(&TaskProgress::best_ms);
  if (!total_ms) return {};
  return Timing{.ms = *total_ms, .is_predicted = state.header().predict_only};
}

std::optional<Timing> whole_model_timing(const SessionState& state) {
  const std::optional<Confirmation>& confirmation = state.confirmation();
  const std::optional<Comparison>& comparison = state.comparison();
  if (comparison && (!confirmation || comparison->elapsed_s >= confirmation->elapsed_s))
    return Timing{comparison->race.latency_ms};
  if (confirmation) return Timing{confirmation->ended_ms};
  return {};
}

bool is_tie(const Timing& one, const Timing& other) {
  const auto span_of = [](const Timing& timing) {
    return timing.interval.value_or(ConfidenceInterval{timing.ms, timing.ms});
  };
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

std::string timing_details(const Timing& timing) {
  if (timing.is_predicted) return "This is the cost model's estimate. Nothing was run.";
  if (!timing.interval) return "The log has no interval for this time.";
  return fmt::format("The median lies between {} and {}.", time_text(timing.interval->low),
                     time_text(timing.interval->high));
}

std::string contest_text(const Timing& one, const Timing& other) {
  return is_tie(one, other) ? "a tie" : speed_up_text(other.ms, one.ms) + " as fast";
}

}  // namespace runnel
