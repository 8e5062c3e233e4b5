#pragma once

#include "sessions/errand.h"
#include "sessions/state.h"

namespace runnel {

/// The task's latest trial of that schedule, or null.
const Trial* latest_trial_of(const SessionState& state, size_t task, const NamedSchedule& schedule);

/// The schedules' figures from the last retiming that has the first two of them. In a session that only
/// predicts, they are the predictions of manual trials. Empty if there are none yet.
std::vector<std::optional<double>> side_by_side(const SessionState& state, size_t task,
                                                const std::vector<NamedSchedule>& schedules);

}  // namespace runnel
