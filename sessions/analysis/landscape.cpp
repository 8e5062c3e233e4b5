#include <algorithm>
#include <cmath>

#include "engine/search/descent.h"
#include "sessions/analysis/formula_sheet.h"

namespace runnel {
namespace {

constexpr size_t kSide = 41;

/// A knob with a single value still needs a side with two ends.
Interval side_for(const Knob& knob) {
  const Interval range = range_of(knob);
  return {range.low, std::max(range.high, 2 * range.low)};
}

}  // namespace

Landscape landscape_of(const Subject& subject, size_t across, size_t up) {
  const std::vector<Knob>& knobs = subject.knobs();
  const SketchSpace& space = subject.sketch_space();
  Landscape land{side_for(knobs[across]), side_for(knobs[up]), Matrix(kSide, kSide),
                 std::vector<bool>(kSide * kSide)};
  for (size_t row = 0; row < kSide; ++row) {
    std::vector<KnobValues> whole(kSide, subject.schedule.knobs);
    Matrix points(kSide, knobs.size());
    for (size_t cell = 0; cell < kSide; ++cell) {
      for (size_t k = 0; k < knobs.size(); ++k) {
        const int64_t room = std::min(room_for(knobs, k, whole[cell]), knobs[k].largest);
        const double value = k == across ? at_step(land.across, cell, kSide)
                             : k == up   ? at_step(land.up, row, kSide)
                                         : static_cast<double>(std::min(whole[cell][k], room));
        whole[cell][k] = std::llround(value);
        points(cell, k) = value;
        if (whole[cell][k] > room) land.illegal[row * kSide + cell] = true;
      }
    }
    const std::vector<double> costs = subject.smoothed_costs(points, DescentSettings{}.last_sharpness);
    const std::vector<double> excess = space.excess(whole);
    for (size_t cell = 0; cell < kSide; ++cell) {
      land.cost_ms(row, cell) = std::exp(costs[cell]);
      if (excess[cell] > 0) land.illegal[row * kSide + cell] = true;
    }
  }
  return land;
}

}  // namespace runnel
