#pragma once

#include "engine/search/space.h"
#include "sessions/analysis/timing.h"

namespace runnel {

/// What the search has found in one sketch.
struct SketchBest {
  std::string sketch;
  size_t trials = 0;
  size_t failures = 0;
  std::optional<size_t> best{};  ///< A position in the session's trials.
  std::optional<Timing> timing{};
  bool holds_best = false;  ///< Its best is the task's.
  bool ties = false;        ///< Its best is another, and cannot be told from the task's.
  /// "the best", "a tie", "0.80x as fast", "all failed" or "not tried".
  std::string standing{};
};

/// One for each sketch that has a trial of the task, or is in its `space`, which may be null. The one with
/// the task's best comes first, and the others by their times.
std::vector<SketchBest> sketch_bests(const SessionState& state, size_t task, const SearchSpace* space);

}  // namespace runnel
