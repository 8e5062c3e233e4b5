#pragma once

#include "sessions/resolution.h"
#include "sessions/state.h"

namespace runnel {

/// The schedule that a task runs with.
struct AppliedSchedule {
  LoopNest nest;
  std::string why_default;    ///< Empty if the schedule is a session's measured best.
  std::string why_adapted{};  ///< Set if that was stored under other rules.
};

/// The trial's schedule in `space`, which is the task's. It is first checked on the device if its loops have
/// changed since. If it fails that, or is retired, this gives the default.
AppliedSchedule apply_trial(const Trial& trial, const Task& task, const SearchSpace& space,
                            const Target& target);

/// For each task, the session's best schedule for the same computation on the same device, or else the
/// default.
std::vector<AppliedSchedule> apply_schedules(const std::vector<Task>& tasks, const Target& target,
                                             const SessionState* session);

/// The counts of tuned and default kernels, and for each task which it is and why.
nlohmann::ordered_json schedules_json(const std::vector<Task>& tasks,
                                      const std::vector<AppliedSchedule>& schedules);

}  // namespace runnel
