#include "sessions/charts/chart.h"

#include <algorithm>
#include <cmath>
#include <map>

namespace runnel {

Shades shades_of(Tone tone) {
  static const std::map<Tone, Shades> shades{
      {Tone::Blue, {0x0072b2, 0x56a8f0}},  {Tone::Orange, {0xc97f00, 0xf0ad1e}},
      {Tone::Green, {0x008763, 0x35cba0}}, {Tone::Purple, {0xb0508a, 0xe093c0}},
      {Tone::Red, {0xc94a00, 0xff8350}},   {Tone::Sky, {0x3a9fd8, 0x9fd8f7}},
      {Tone::Faint, {0x6f7680, 0x8b929c}}, {Tone::Ink, {0x1c1f24, 0xe2e5ea}},
      {Tone::White, {0xffffff, 0xffffff}}};
  return shades.at(tone);
}

bool ChartAxis::has_place_for(double value) const {
  return std::isfinite(value) && (!is_logarithmic() || value > 0);
}

Interval Chart::span(double ChartPoint::* side, bool by_ratio) const {
  Interval range{HUGE_VAL, -HUGE_VAL};
  for (const Series& each : series) {
    for (const ChartPoint& point : each.points) {
      const double value = point.*side;
      if (std::isfinite(value) && (!by_ratio || value > 0))
        range = {std::min(range.low, value), std::max(range.high, value)};
    }
  }
  if (range.low > range.high) return {by_ratio ? 1.0 : 0.0, 10};
  if (by_ratio) {
    const double margin = std::max(std::pow(range.high / range.low, 0.06), 1.1);
    return {range.low / margin, range.high * margin};
  }
  const double margin =
      std::max(0.05 * (range.high - range.low), range.high == 0 ? 1e-3 : 0.01 * std::abs(range.high));
  return {range.low - margin, range.high + margin};
}

}  // namespace runnel
