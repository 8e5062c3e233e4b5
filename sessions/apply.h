#pragma once

#include "engine/loops/nest.h"
#include "sessions/state.h"

namespace runnel {

/// The schedule that a task runs with.
struct AppliedSchedule {
  LoopNest nest;
  std::string why_default;  ///< Empty if the schedule is a session's measured best.
};

/// For each task, the session's best schedule for the same computation on the same device, or else the
/// default.
std::vector<AppliedSchedule> apply_schedules(const std::vector<Task>& tasks, const Target& target,
                                             const SessionState* session);

/// The counts of tuned and default kernels, and for each task which it is and why.
nlohmann::ordered_json schedules_json(const std::vector<Task>& tasks,
                                      const std::vector<AppliedSchedule>& schedules);

}  // namespace runnel
