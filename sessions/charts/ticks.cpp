#include "sessions/charts/ticks.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

namespace runnel {
namespace {

struct TickUnit {
  const char* name;
  double size;
};

/// The largest of which `value` is at least one.
TickUnit unit_for(ChartAxis::Unit unit, double value) {
  using Ladder = std::array<TickUnit, 4>;
  constexpr Ladder kTimes{{{"ns", 1e-6}, {"µs", 1e-3}, {"ms", 1}, {"s", 1e3}}};
  constexpr Ladder kSizes{{{"B", 1}, {"KiB", 0x1p10}, {"MiB", 0x1p20}, {"GiB", 0x1p30}}};
  constexpr double kRounding = 1 + 1e-9;
  const Ladder& ladder = unit == ChartAxis::Unit::Bytes ? kSizes : kTimes;
  TickUnit chosen = ladder.front();
  for (const TickUnit& larger : ladder) {
    if (larger.size <= value * kRounding) chosen = larger;
  }
  return chosen;
}

std::vector<double> multiples_in(const Interval& range, double step, int most_steps) {
  const double first = std::ceil(range.low / step);
  std::vector<double> values;
  for (int n = 0; n <= most_steps && (first + n) * step <= range.high; ++n)
    values.push_back((first + n) * step);
  return values;
}

std::vector<double> even_ticks(const ChartAxis& axis, int most_steps) {
  const double least = (axis.range.high - axis.range.low) / most_steps;
  const double power = std::pow(10, std::floor(std::log10(least)));
  double step = 10 * power;
  for (const double factor : {5, 2, 1}) {
    if (factor * power >= least) step = factor * power;
  }
  if (axis.unit == ChartAxis::Unit::Bytes) step = std::exp2(std::ceil(std::log2(least)));
  if (axis.scale == ChartAxis::Scale::Whole) step = std::max(step, 1.0);
  return multiples_in(axis.range, step, most_steps);
}

std::vector<double> ratio_ticks(const ChartAxis& axis, int most_steps) {
  const bool doubles = axis.scale == ChartAxis::Scale::Doublings || axis.unit == ChartAxis::Unit::Bytes;
  const double base = doubles ? 2 : 10;
  const auto logarithm = [doubles](double value) { return doubles ? std::log2(value) : std::log10(value); };
  const Interval powers{logarithm(axis.range.low), logarithm(axis.range.high)};
  const double width = powers.high - powers.low;
  if (width >= 2) {
    std::vector<double> values = multiples_in(powers, std::ceil(width / most_steps), most_steps);
    for (double& value : values) value = std::pow(base, value);
    return values;
  }

  // So few powers would leave a single tick, and even steps crowd at the upper end.
  std::vector<double> offered = even_ticks(axis, most_steps);
  if (!doubles && width >= 1) {
    offered = {1, 2, 5, 10, 20, 50, 100, 200, 500};
    for (double& value : offered) value *= std::pow(10, std::floor(powers.low));
  }
  const double least_ratio = std::pow(base, 0.95 * width / most_steps);
  std::vector<double> values;
  for (const double value : offered) {
    const double least = values.empty() ? axis.range.low : least_ratio * values.back();
    if (value >= least && value <= axis.range.high) values.push_back(value);
  }
  return values;
}

std::string tick_text(const ChartAxis& axis, double value) {
  if (value == 0) return "0";
  if (axis.unit == ChartAxis::Unit::None)
    return axis.scale == ChartAxis::Scale::Whole ? fmt::format("{:.0f}", value) : fmt::format("{:g}", value);
  const double largest = std::max(std::abs(axis.range.low), std::abs(axis.range.high));
  const TickUnit unit = unit_for(axis.unit, axis.is_logarithmic() ? value : largest);
  return fmt::format("{:g} {}", value / unit.size, unit.name);
}

}  // namespace

std::vector<Tick> ticks_of(const ChartAxis& axis, int most_steps) {
  std::vector<Tick> ticks;
  if (!axis.names.empty()) {
    for (size_t name = 0; name < axis.names.size(); ++name) {
      const auto place = static_cast<double>(name);
      if (place >= axis.range.low && place <= axis.range.high) ticks.push_back({place, axis.names[name]});
    }
    return ticks;
  }
  const auto values_of = axis.is_logarithmic() ? ratio_ticks : even_ticks;
  for (const double value : values_of(axis, most_steps)) ticks.push_back({value, tick_text(axis, value)});
  return ticks;
}

}  // namespace runnel
