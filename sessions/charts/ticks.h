#pragma once

#include "sessions/charts/chart.h"

namespace runnel {

struct Tick {
  double value;
  std::string text;  ///< With the axis's unit, and as many digits as it has.
};

/// Round numbers in the axis's range, with at most `most_steps` steps between them, or else all of its names.
std::vector<Tick> ticks_of(const ChartAxis& axis, int most_steps);

}  // namespace runnel
