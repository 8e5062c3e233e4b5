#pragma once

#include "sessions/analysis/formula_sheet.h"
#include "sessions/charts/brush.h"

namespace runnel {

/// Two knobs of a sketch.
struct KnobPlane {
  std::string sketch;
  Knob across;
  Knob up;

  /// Nothing for a trial of another sketch.
  std::optional<ChartPoint> point_of(const Trial& trial) const;
};

/// The predictions as greys, under the sketch's trials in the colours of their times. Many trials share a
/// point of the plane, and the fastest that the brush keeps stands for them. The ids are positions in the
/// session's trials.
Chart landscape_chart(const Landscape& land, const KnobPlane& plane, const SessionState& state, size_t task,
                      const Brush& brush);

/// Adds the path of each seed, up to the point that has the index `last`. `descent` must be through the
/// plane's sketch.
void add_descent(Chart& chart, const KnobPlane& plane, const Descent& descent, size_t last);

}  // namespace runnel
