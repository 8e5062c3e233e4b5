#pragma once

#include "sessions/analysis/subject.h"
#include "sessions/analysis/timing.h"
#include "sessions/log/state.h"
#include "sessions/tuning/control.h"

namespace runnel {

/// What can be said of any knobs at once, without compiling them.
struct Verdict {
  struct Limit {
    std::string name;
    double used;
    double allowed;
  };

  std::vector<std::string> problems;  ///< None if the schedule is legal.
  // The rest is empty if a knob is out of range.
  std::vector<Limit> limits{};
  std::optional<double> predicted_ms{};
};

Verdict verdict_on(const Subject& subject);

/// A schedule with one knob set to another schedule's value.
struct Reversion {
  size_t knob;
  Subject subject;
  std::string problem;  ///< Empty if it is legal.
};

/// One for each knob in which the two differ; none if their sketches do.
std::vector<Reversion> reversions(const Subject& subject, const Schedule& other);

/// The task's latest trial of that schedule, or null.
const Trial* latest_trial_of(const SessionState& state, size_t task, const NamedSchedule& schedule);

/// The schedules' figures from the last retiming that has the first two of them. In a session that only
/// predicts, they are the predictions of manual trials. Empty if there are none yet.
std::vector<std::optional<Timing>> side_by_side(const SessionState& state, size_t task,
                                                const std::vector<NamedSchedule>& schedules);

}  // namespace runnel
