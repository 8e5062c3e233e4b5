#include "sessions/charts/brush.h"

#include <algorithm>
#include <cmath>

namespace runnel {

double TrialAxis::value_of(const SessionState& state, size_t position) const {
  const Trial& trial = state.trials()[position];
  if (kind == Kind::Time) return state.standing_ms(position).value_or(HUGE_VAL);
  if (kind == Kind::Sketch)
    return static_cast<double>(std::ranges::find(scale.names, trial.sketch) - scale.names.begin());
  const auto knob = trial.knobs.find(scale.label);
  return knob == trial.knobs.end() ? 0 : static_cast<double>(knob->second);
}

double TrialAxis::height_of(double value) const {
  return scale.share_of(std::clamp(value, scale.range.low, scale.range.high));
}

void Brush::set(const TrialAxis& axis, Interval heights) {
  std::erase_if(stretches_, [&](const Stretch& stretch) { return stretch.is_on(axis); });
  if (heights.low <= 0 && heights.high >= 1) return;
  const double low = heights.low <= 0 ? -HUGE_VAL : axis.scale.value_at(std::min(heights.low, 1.0));
  const double high = heights.high >= 1 ? HUGE_VAL : axis.scale.value_at(std::max(heights.high, 0.0));
  stretches_.push_back({axis, {low, high}});
}

bool Brush::keeps(const SessionState& state, size_t position) const {
  return std::ranges::all_of(stretches_, [&](const Stretch& stretch) {
    const double value = stretch.axis.value_of(state, position);
    return value >= stretch.values.low && value <= stretch.values.high;
  });
}

std::optional<Interval> Brush::heights_on(const TrialAxis& axis) const {
  for (const Stretch& stretch : stretches_) {
    if (stretch.is_on(axis))
      return Interval{axis.height_of(stretch.values.low), axis.height_of(stretch.values.high)};
  }
  return {};
}

}  // namespace runnel
