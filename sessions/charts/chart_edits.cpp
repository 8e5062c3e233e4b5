#include "sessions/charts/chart_edits.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "sessions/analysis/wording.h"

namespace runnel {
namespace {

/// Which of so many cells of a heat map's side holds `value`.
std::optional<size_t> cell_along(const ChartAxis& axis, const Interval& side, size_t cells, double value) {
  const auto last = static_cast<double>(cells - 1);
  const double cell = std::round(ChartAxis{{}, side, axis.scale}.share_of(value) * last);
  if (!(cell >= 0 && cell <= last)) return {};
  return static_cast<size_t>(cell);
}

std::string heat_text(const Chart& chart, ChartPoint place) {
  if (!chart.heat) return {};
  const HeatMap& heat = *chart.heat;
  const std::optional<size_t> column = cell_along(chart.x, heat.across, heat.values.columns(), place.x);
  const std::optional<size_t> row = cell_along(chart.y, heat.up, heat.values.rows(), place.y);
  if (!column || !row || heat.shaded[*row * heat.values.columns() + *column]) return {};
  const double ms = heat.values(*row, *column);
  return std::isfinite(ms) ? time_text(ms) + " " + heat.label : std::string();
}

}  // namespace

bool can_switch_scale(const Chart& chart, double ChartPoint::* side) {
  const ChartAxis& axis = side == &ChartPoint::x ? chart.x : chart.y;
  return !chart.heat && chart.note.empty() && axis.names.empty();
}

void switch_scale(Chart& chart, double ChartPoint::* side) {
  ChartAxis& axis = side == &ChartPoint::x ? chart.x : chart.y;
  axis.scale = axis.is_logarithmic() ? ChartAxis::Scale::Linear : ChartAxis::Scale::Decades;
  axis.range = chart.span(side, axis.is_logarithmic());
}

void dim_others(Chart& chart, const std::function<bool(size_t)>& is_wanted) {
  Series others{"others", Series::Style::Circles, Tone::Faint};
  for (Series& series : chart.series) {
    if (series.is_line() || series.ids.empty()) continue;
    Series wanted{series.name, series.style, series.tone};
    for (size_t at = 0; at < series.points.size(); ++at) {
      const bool stays = is_wanted(series.ids[at]);
      (stays ? wanted : others).add(series.points[at], series.ids[at]);
      if (stays && !series.errors.empty()) wanted.errors.push_back(series.errors[at]);
      if (stays && !series.values.empty()) wanted.values.push_back(series.values[at]);
    }
    series = std::move(wanted);
  }
  chart.series.insert(chart.series.begin(), std::move(others));
}

void ring_dot(Chart& chart, std::optional<size_t> id) {
  Series ring{{}, Series::Style::Selection, Tone::Ink};
  for (const Series& series : chart.series) {
    const auto found = std::ranges::find(series.ids, id);
    if (found != series.ids.end())
      ring.points = {series.points[static_cast<size_t>(found - series.ids.begin())]};
  }
  chart.series.push_back(std::move(ring));
}

std::string readout_text(const Chart& chart, ChartPoint place) {
  std::vector<std::string> parts{chart.x.text_of(place.x), chart.y.text_of(place.y), heat_text(chart, place)};
  std::erase(parts, "");
  return fmt::format("{}", fmt::join(parts, ", "));
}

}  // namespace runnel
