#pragma once

#include "sessions/log/state.h"

/// A release may cut a workload into other kernels than the one that began a session, and so may a new
/// tolerance.
namespace runnel {

/// Whether `tasks`, which `workload` has today, do the work of the session's. Fusion, stacking and layouts
/// leave a model's products as they are, so those are compared.
bool is_session_of(const SessionHeader& session, const Workload& workload, const std::vector<Task>& tasks);

/// The record that gives the session the tasks, the calls and the very choice of `today`. Nothing if it has
/// them.
std::optional<Renewal> renewal_for(const SessionState& state, const SessionHeader& today);

}  // namespace runnel
