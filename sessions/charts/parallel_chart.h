#pragma once

#include <cmath>

#include "sessions/charts/brush.h"

namespace runnel {

/// The values that a task's trials have taken so far. It reads each trial once.
class TrialSpread {
 public:
  void catch_up(const SessionState& state, size_t task);
  /// One for the sketch and for each knob, if trials differ in it, and last the time's.
  std::vector<TrialAxis> axes() const;

 private:
  struct Seen {
    Interval range{HUGE_VAL, 0};
    size_t trials = 0;

    void add(double value);
  };

  size_t trials_ = 0;
  std::vector<std::string> sketches_;  ///< In the order of their first trials, so each keeps its number.
  std::map<std::string, Seen> knobs_;
  Seen times_;
};

/// The scale that colours a task's trials by their times, from the best to a few times that.
ChartAxis time_colours(const SessionState& state, size_t task);

struct ParallelChart {
  Chart chart;   ///< Axis k lies at x = k, from y = 0 to 1. The ids are positions in the session's trials.
  size_t kept;   ///< The trials that the brush keeps.
  size_t drawn;  ///< Of many, only the fastest and an even selection of the others have lines.
};

ParallelChart parallel_chart(const SessionState& state, size_t task, const std::vector<TrialAxis>& axes,
                             const Brush& brush);
/// Adds a bold line for one trial.
void trace_trial(Chart& chart, const SessionState& state, const std::vector<TrialAxis>& axes,
                 size_t position);

}  // namespace runnel
