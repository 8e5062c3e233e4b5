#pragma once

#include "sessions/analysis/timing.h"
#include "sessions/tuning/control.h"

namespace runnel {

/// The times by which two trials of a task, A and B, are judged. One that failed has none.
struct Duel {
  std::optional<Timing> first;
  std::optional<Timing> second;
  bool is_side_by_side = false;

  /// In a tie too, so that there is always one whose knobs can be reverted.
  bool first_leads() const { return !second || (first && first->ms <= second->ms); }
};

/// A trial by its position, and its schedule under today's rules.
struct Duellist {
  size_t position;
  NamedSchedule schedule;
};

/// From the last retiming that has both schedules, else from the last undisturbed race that has both trials,
/// and else from each trial's own figure.
Duel duel_of(const SessionState& state, const Duellist& first, const Duellist& second);

/// Names the faster of A and B, as in "B is 1.32x as fast as A", or a tie. An estimate is worded as one.
std::string winner_text(const Timing& first, const Timing& second);
/// The same, also if one has failed.
std::string winner_text(const Duel& duel);

}  // namespace runnel
