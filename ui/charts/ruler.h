#pragma once

#include "ui/charts/chart.h"

namespace runnel::ui {

/// An axis as it lies on the screen: its lowest value at the pixel `from`, and its highest at `to`.
struct Ruler {
  Interval range;
  ChartAxis::Scale scale;
  double from, to;

  /// Not finite for a value that the scale has no place for.
  double pixel_of(double value) const;
  double value_at(double pixel) const;
  /// The range that shows after the picture has moved by so many pixels.
  Interval moved(double pixels) const { return {value_at(from - pixels), value_at(to - pixels)}; }
  /// The same after it has grown by a factor, around a pixel.
  Interval zoomed(double factor, double pixel) const;
  /// Round values in the range, about `gap` pixels apart or more.
  std::vector<double> ticks(double gap) const;
};

}  // namespace runnel::ui
