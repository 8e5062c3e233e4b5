#pragma once

#include "engine/search/space.h"
#include "sessions/log/records.h"

/// What a session stored, seen under the rules of this release.
namespace runnel {

enum class Fate : uint8_t {
  Same,     ///< It gives the nest that was timed.
  Adapted,  ///< A schedule of today's rules stands in for it.
  Retired,  ///< It keeps its timings in the log, and is never applied.
};

/// The word that JSON and tables use.
std::string fate_name(Fate fate);

struct Resolution {
  Fate fate;
  std::optional<Schedule> schedule;  ///< Unless it is retired.
  std::string reason{};              ///< Unless it is the same. It names what the release changed.
  /// The schedule has other loops than were timed. It must pass a check before use, and no timing is its own.
  bool is_unproven = false;

  /// The schedule, if the trial's timing is a timing of it.
  std::optional<Schedule> proven() const { return is_unproven ? std::nullopt : schedule; }
};

/// A task's schedules, judged at its timed sizes.
inline SearchSpace space_of(const Task& task, const Target& target) {
  return SearchSpace(task.computation, target, task.cold_constants).judged_at(task.timed_sizes);
}

/// The one place where a stored trial becomes a schedule.
Resolution resolve(const Trial& trial, const SearchSpace& space);
/// The fate and the reason alone. That is quick for a trial of today's revision.
Resolution fate_of(const Trial& trial, const Task& task, const Target& target);

/// The position of the session's task that `task` is. That has the same key, or, if an earlier release began
/// the session, it is the same kernel with the arithmetic that this release has since corrected.
std::optional<size_t> stored_task_for(const Task& task, const SessionHeader& session);

}  // namespace runnel
