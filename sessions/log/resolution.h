#pragma once

#include "engine/search/space.h"
#include "sessions/log/state.h"

/// A stored trial, seen under the rules of this release. Its sketch is one of today's if their keys are
/// equal.
namespace runnel {

/// A task's schedules, judged at its timed sizes.
inline SearchSpace space_of(const Task& task, const Target& target) {
  return SearchSpace(task.computation, target, task.cold_constants).judged_at(task.timed_sizes);
}

/// The schedule of `space` with just the loops that the trial timed, if there is one.
std::optional<Schedule> schedule_of(const Trial& trial, const SearchSpace& space);
/// That, or else the schedule with the trial's name and knobs. Its loops may differ, so the timing is only
/// good enough for a cost model to learn from.
std::optional<Schedule> namesake_of(const Trial& trial, const SearchSpace& space);
/// That, or else the legal schedule that the trial's knobs fit best.
Schedule nearest_to(const Trial& trial, const SearchSpace& space);

/// How a trial is shown.
struct Resolution {
  SearchSpace space;  ///< The task's, with the trial's stored sketch added if today's rules do not make it.
  Schedule schedule;
  bool is_as_timed = true;    ///< Otherwise it is the nearest of today's, and no timing is its own.
  std::string why_adapted{};  ///< Empty if it is as timed, and one of today's.
};
Resolution resolve(const SessionState& state, const Trial& trial, const SearchSpace& space);

/// Empty if today's rules make the trial's sketch. This lowers nothing, and so is quick.
std::string why_adapted(const SessionState& state, const Trial& trial);

}  // namespace runnel
