#include "ui/charts/chart.h"

#include <algorithm>
#include <cmath>

namespace runnel::ui {

Interval Chart::span(qreal (QPointF::*side)() const, bool by_ratio) const {
  Interval range{HUGE_VAL, -HUGE_VAL};
  for (const Series& each : series) {
    for (const QPointF& point : each.points) {
      const double value = (point.*side)();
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

}  // namespace runnel::ui
