#pragma once

#include "engine/search/space.h"
#include "sessions/log/state.h"

/// A schedule that has failed a check is not used until it has passed one. The log alone cannot decide that:
/// the fault may have been a worker's, or that of an earlier release's check.
namespace runnel {

/// For each schedule of a task whose last trial failed, that trial. They point into the session.
using Failures = std::vector<const Trial*>;
Failures failures_in(const SessionState& session, size_t task);
/// Whether the schedule that `trial` tried is among them.
bool has_failed(const Trial& trial, const Failures& failures);

/// Empty if this machine has the device.
std::string why_cannot_check(const Target& target);

/// Runs a nest on this machine as a trial would, and also at the sizes of `failures`. Gives what went wrong,
/// if anything.
std::string fault_in_check(const LoopNest& nest, const Task& task, const Target& target,
                           const Failures& failures = {});

/// Nothing, unless the default is among the `failures`. Then it is the first of the space's `stand_ins` that
/// passes the check, and sketches without a failure go first. Throws `SystemError` that names the task if
/// none passes.
std::optional<Schedule> stand_in_for_default(const SearchSpace& space, const Task& task, const Target& target,
                                             const Failures& failures);

}  // namespace runnel
