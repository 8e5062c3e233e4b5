#pragma once

#include "engine/cost/pretraining.h"
#include "engine/search/space.h"
#include "sessions/log/state.h"

/// What one task learns from others: of another shape, another device or another release.
namespace runnel {

/// The cost model's rows of a task's measured trials, at most `most` of them, each with the median of its
/// steady figure and its retimings. The rows are for the session's own device.
TaskTimings timings_of(const SessionState& state, size_t task, size_t most);

/// Has the model learn from another session. Of another device's timings, only the ratios within a task
/// count.
void seed_model(CostModel& model, const SessionState& source, const Target& device);

/// Starting points for `task`: what the tuned stages in `source` that are most like its own have found,
/// fitted to its space.
std::vector<Schedule> starts_from(const SessionState& source, const Task& task, const SearchSpace& space);

/// What a session has found for one of today's tasks, as schedules of today's rules.
struct Winners {
  size_t source;  ///< The session's task that has the heaviest stage.
  /// For its best trial, and for each that serves a part of its range. It is empty if there is no best.
  std::map<int, Schedule> schedules{};
  std::string why_adapted{};  ///< Empty if they all have the loops that were timed.
};
/// They are the task's own if the session has tuned it, and are otherwise carried from its other tasks, stage
/// by stage. `space` is of the session's copy of the task, if there is one.
Winners winners_for(const SessionState& state, const Task& task, const SearchSpace& space);

}  // namespace runnel
