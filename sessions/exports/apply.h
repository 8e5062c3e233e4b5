#pragma once

#include "engine/deploy/model_plan.h"
#include "engine/search/space.h"
#include "sessions/log/state.h"

/// What a run of a model, or its export as a library, takes from a session.
namespace runnel {

/// The trial's schedule in `space`, which is the task's. It is first checked on the device if its loops have
/// changed since. If it fails that, or is retired, this gives the default.
AppliedSchedule apply_trial(const Trial& trial, const Task& task, const SearchSpace& space,
                            const Target& target);

/// For each task, the session's best schedule for the same computation on the same device, or else the
/// default.
std::vector<AppliedSchedule> apply_schedules(const std::vector<Task>& tasks, const Target& target,
                                             const SessionState* session);

/// The session's workload, with the path at which its file is found now. Throws `InputError` if that is gone.
Workload workload_of(const SessionHeader& header);

}  // namespace runnel
