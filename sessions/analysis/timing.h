#pragma once

#include "sessions/log/state.h"

namespace runnel {

/// A time as people are shown it, with all that says how far to trust it.
struct Timing {
  double ms = 0;
  std::optional<ConfidenceInterval> interval{};
  bool is_predicted = false;
  bool is_disturbed = false;  ///< Other work had the cores while it was measured.
};

/// That of `SessionState::standing_ms`. Nothing if the trial failed.
std::optional<Timing> timing_of(const SessionState& state, size_t position);
/// That of the task's best. Nothing while it has none.
std::optional<Timing> best_timing(const SessionState& state, size_t task);
/// The sum of the bests over all kernels of the model, each timed alone. Nothing until every task has one.
std::optional<Timing> kernels_timing(const SessionState& state);
/// The newest time of the whole model in one piece, from a confirmation or a comparison.
std::optional<Timing> whole_model_timing(const SessionState& state);

/// Whether the two cannot be told apart.
bool is_tie(const Timing& one, const Timing& other);

/// Such as "348 µs ±2%", "348 µs predicted" or "1.20 ms ±40%, disturbed".
std::string timing_text(const Timing& timing);
/// A sentence with the ends of the interval.
std::string timing_details(const Timing& timing);
/// How `one` stands to `other`: "1.32x as fast", "0.80x as fast" or "a tie".
std::string contest_text(const Timing& one, const Timing& other);

}  // namespace runnel
