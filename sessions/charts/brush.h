#pragma once

#include "sessions/charts/chart.h"
#include "sessions/log/state.h"

namespace runnel {

/// One thing that trials differ in, as an axis of the parallel coordinates.
struct TrialAxis {
  enum class Kind : uint8_t { Sketch, Knob, Time };

  Kind kind;
  ChartAxis scale;        ///< A knob's label is its name. The sketches are its names.
  bool has_gaps = false;  ///< Some trial lacks the knob, or has no time.

  /// A knob that the trial lacks is 0, and the time of a failure is infinite.
  double value_of(const SessionState& state, size_t position) const;
  /// From 0 to 1. What lies beyond an end is put there.
  double height_of(double value) const;
};

/// The trials that the user has singled out, by a stretch on each of some axes.
class Brush {
 public:
  /// Takes the place of any earlier stretch on that axis. One that passes an end has no limit there, and one
  /// that passes both is none.
  void set(const TrialAxis& axis, Interval heights);
  void clear() { stretches_.clear(); }

  bool empty() const { return stretches_.empty(); }
  bool keeps(const SessionState& state, size_t position) const;
  /// Where its stretch lies on that axis as it is now.
  std::optional<Interval> heights_on(const TrialAxis& axis) const;

 private:
  struct Stretch {
    TrialAxis axis;
    Interval values;

    bool is_on(const TrialAxis& other) const {
      return axis.kind == other.kind && axis.scale.label == other.scale.label;
    }
  };

  std::vector<Stretch> stretches_;
};

}  // namespace runnel
