#include "ui/charts/ruler.h"

#include <algorithm>
#include <cmath>

namespace runnel::ui {

using Scale = ChartAxis::Scale;

namespace {

bool goes_by_ratio(Scale scale) { return scale == Scale::Decades || scale == Scale::Doublings; }

/// The first of 1, 2, 5, 10, 20 and so on, or of their tenths, that is at least `least`.
double round_step(double least) {
  const double power = std::pow(10, std::floor(std::log10(least)));
  for (const double factor : {1, 2, 5}) {
    if (factor * power >= least) return factor * power;
  }
  return 10 * power;
}

std::vector<double> multiples_in(Interval range, double step) {
  constexpr int kMaxTicks = 100;
  std::vector<double> values;
  const double first = std::ceil(range.low / step);
  for (int n = 0; n < kMaxTicks && (first + n) * step <= range.high; ++n)
    values.push_back((first + n) * step);
  return values;
}

}  // namespace

double Ruler::pixel_of(double value) const {
  const double share = goes_by_ratio(scale) ? std::log(value / range.low) / std::log(range.high / range.low)
                                            : (value - range.low) / (range.high - range.low);
  return std::lerp(from, to, share);
}

double Ruler::value_at(double pixel) const {
  const double share = (pixel - from) / (to - from);
  return goes_by_ratio(scale) ? range.low * std::pow(range.high / range.low, share)
                              : std::lerp(range.low, range.high, share);
}

Interval Ruler::zoomed(double factor, double pixel) const {
  // Beyond these, six digits no longer tell the ticks apart, or a double cannot hold the ends.
  constexpr double kMinRelativeWidth = 1e-4;
  constexpr double kMaxValue = 1e30;
  const Interval next{value_at(pixel + (from - pixel) / factor), value_at(pixel + (to - pixel) / factor)};
  const double largest = std::max(std::abs(next.low), std::abs(next.high));
  const bool is_usable = next.high - next.low > std::max(kMinRelativeWidth * largest, 1 / kMaxValue) &&
                         largest < kMaxValue && (!goes_by_ratio(scale) || next.low > 1 / kMaxValue);
  return is_usable ? next : range;
}

std::vector<double> Ruler::ticks(double gap) const {
  const double room = std::max(std::abs(to - from) / gap, 2.0);
  if (goes_by_ratio(scale)) {
    const double base = scale == Scale::Doublings ? 2 : 10;
    const Interval powers{std::log2(range.low) / std::log2(base), std::log2(range.high) / std::log2(base)};
    std::vector<double> values = multiples_in(powers, std::ceil((powers.high - powers.low) / room));
    for (double& value : values) value = std::pow(base, value);
    if (values.size() > 1) return values;
  }
  const double step = round_step((range.high - range.low) / room);
  std::vector<double> values;
  // A scale of ratios crowds even steps at its upper end.
  for (const double value : multiples_in(range, scale == Scale::Whole ? std::max(step, 1.0) : step)) {
    if (values.empty() || std::abs(pixel_of(value) - pixel_of(values.back())) > gap / 2)
      values.push_back(value);
  }
  return values;
}

}  // namespace runnel::ui
