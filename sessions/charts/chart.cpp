#include "sessions/charts/chart.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "sessions/analysis/wording.h"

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

void Series::end_path() {
  points.emplace_back(NAN, NAN);
  if (!ids.empty()) ids.push_back(ids.back());
  if (!values.empty()) values.push_back(values.back());
}

bool ChartAxis::has_place_for(double value) const {
  return std::isfinite(value) && (!is_logarithmic() || value > 0);
}

double ChartAxis::share_of(double value) const {
  if (is_logarithmic()) return std::log(value / range.low) / std::log(range.high / range.low);
  return (value - range.low) / (range.high - range.low);
}

double ChartAxis::value_at(double share) const {
  if (is_logarithmic()) return range.low * std::pow(range.high / range.low, share);
  return std::lerp(range.low, range.high, share);
}

std::string ChartAxis::text_of(double value) const {
  if (!names.empty()) {
    const double place = std::round(value);
    return place >= 0 && place < static_cast<double>(names.size()) ? names[static_cast<size_t>(place)] : "-";
  }
  const std::string sign = value < 0 ? "-" : "";
  if (unit == Unit::Milliseconds) return sign + time_text(std::abs(value));
  if (unit == Unit::Bytes) return sign + bytes_text(std::abs(value));
  const bool is_whole = scale == Scale::Whole || value == std::round(value);
  return sign + (is_whole ? fmt::format("{:.0f}", std::abs(value)) : figure_text(std::abs(value)));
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
