#pragma once

#include "sessions/analysis/subject.h"

namespace runnel {

/// The model's predictions over two knobs, from the smoothed features. The other knobs keep the
/// subject's values, but shrink where their axes would leave them no room.
struct Landscape {
  /// The ends of each side. The cells are spaced evenly by ratio.
  Interval across;
  Interval up;
  Matrix cost_ms;             ///< A row for each step up.
  std::vector<bool> illegal;  ///< For each cell, row by row: whether the nearest whole numbers break a limit.
};

Landscape landscape_of(const Subject& subject, size_t across, size_t up);

}  // namespace runnel
