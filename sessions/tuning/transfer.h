#pragma once

#include "engine/cost/pretraining.h"
#include "engine/search/space.h"
#include "sessions/log/state.h"

/// What one task learns from others, in its own session or in another.
namespace runnel {

/// The cost model's rows of a task's measured trials, at most `most` of them, each with the median of its
/// steady figure and its retimings. The rows are for the session's own device.
TaskTimings timings_of(const SessionState& state, size_t task, size_t most);

/// Has the model learn from another session. Of another device's timings, only the ratios within a task
/// count.
void seed_model(CostModel& model, const SessionState& source, const Target& device);

/// Starting points for `task`: the best schedules of the tuned tasks in `source` that are most like it,
/// fitted to its space.
std::vector<Schedule> starts_from(const SessionState& source, const Task& task, const SearchSpace& space);

}  // namespace runnel
