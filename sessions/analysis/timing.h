#pragma once

#include "sessions/log/state.h"

namespace runnel {

/// That of `SessionState::standing_ms`. Nothing if the trial failed.
std::optional<Timing> timing_of(const SessionState& state, size_t position);
/// That of the task's best. Nothing while it has none.
std::optional<Timing> best_timing(const SessionState& state, size_t task);
/// How often each task is called, by its position.
using CallCounts = std::map<size_t, int>;
using TimingOfTask = std::optional<Timing>(const SessionState&, size_t task);
/// The sum over those calls. Nothing if there are none, or a task has no time.
std::optional<Timing> calls_timing(const SessionState& state, const CallCounts& calls,
                                   TimingOfTask* timing_of_task = best_timing);
/// The sum of the bests over all kernels of the model, each timed alone. Nothing until every task has one.
std::optional<Timing> kernels_timing(const SessionState& state);
/// The same two for the default schedules.
std::optional<Timing> default_timing(const SessionState& state, size_t task);
std::optional<Timing> default_kernels_timing(const SessionState& state);
/// The newest time of the whole model in one piece, from a confirmation or a comparison. Some task may have
/// another best by now; see `ModelTiming`.
std::optional<Timing> whole_model_timing(const SessionState& state);

/// Whether the two cannot be told apart.
bool is_tie(const Timing& one, const Timing& other);

/// Such as "348 µs ±2%", "348 µs predicted" or "1.20 ms ±40%, disturbed".
std::string timing_text(const Timing& timing);
/// The same, or "-".
std::string timing_text(const std::optional<Timing>& timing);
/// For a table's column of speed-ups: "1.32x", "a tie" or "-".
std::string gain_text(const std::optional<Timing>& before, const std::optional<Timing>& after);
/// A sentence with the ends of the interval.
std::string timing_details(const Timing& timing);
/// How `one` stands to `other`: "1.32x as fast", "0.80x as fast" or "a tie".
std::string contest_text(const Timing& one, const Timing& other);

}  // namespace runnel
