#include "sessions/charts/landscape_chart.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <set>

#include "sessions/charts/chart_edits.h"
#include "sessions/charts/parallel_chart.h"

namespace runnel {

using Style = Series::Style;

namespace {

/// The greys end at this multiple of the cheapest legal cell.
constexpr double kColourReach = 4;

HeatMap heat_of(const Landscape& land, Series& illegal) {
  HeatMap heat{"predicted", land.across, land.up, {HUGE_VAL, 0}, land.cost_ms, land.illegal};

  const size_t rows = land.cost_ms.rows();
  const size_t columns = land.cost_ms.columns();
  for (size_t row = 0; row < rows; ++row) {
    for (size_t column = 0; column < columns; ++column) {
      const double cost = land.cost_ms(row, column);
      if (land.illegal[row * columns + column]) {
        if (row % 2 == 0 && column % 2 == 0)
          illegal.points.emplace_back(at_step(land.across, column, columns), at_step(land.up, row, rows));
      } else if (std::isfinite(cost)) {
        heat.range = {std::min(heat.range.low, cost), std::max(heat.range.high, cost)};
      }
    }
  }
  if (heat.range.high == 0) heat.range = {1, 2};
  heat.range.high = std::clamp(heat.range.high, 1.01 * heat.range.low, kColourReach * heat.range.low);
  return heat;
}

/// From the trial that led when a round began to each of Droplet's trials in it.
Series droplet_steps(const SessionState& state, const TaskProgress& progress, const KnobPlane& plane) {
  std::set<std::array<double, 4>> steps;
  for (size_t row = 0; row < progress.trials.size(); ++row) {
    const Trial& trial = state.trials()[progress.trials[row]];
    if (trial.origin != "droplet") continue;
    const auto round = std::ranges::upper_bound(progress.rounds, row, {}, &TaskProgress::RoundEnd::trials);
    if (round == progress.rounds.end() || !round->leader) continue;
    const std::optional<ChartPoint> from = plane.point_of(state.trials()[*round->leader]),
                                    to = plane.point_of(trial);
    if (from && to && from != to) steps.insert({from->x, from->y, to->x, to->y});
  }
  Series lines{"Droplet", Style::Path, Tone::Purple};
  for (const std::array<double, 4>& step : steps) {
    lines.points.emplace_back(step[0], step[1]);
    lines.points.emplace_back(step[2], step[3]);
    lines.end_path();
  }
  return lines;
}

void add_trials(Chart& chart, const SessionState& state, const TaskProgress& progress, const KnobPlane& plane,
                const Brush& brush) {
  struct Claim {
    bool is_left_out;
    double ms;
    size_t position;

    auto operator<=>(const Claim&) const = default;
  };
  std::map<std::pair<double, double>, Claim> claims;
  for (const size_t position : progress.trials) {
    const std::optional<ChartPoint> point = plane.point_of(state.trials()[position]);
    if (!point) continue;
    const Claim claim{!brush.keeps(state, position), state.standing_ms(position).value_or(HUGE_VAL),
                      position};
    Claim& strongest = claims.try_emplace({point->x, point->y}, claim).first->second;
    strongest = std::min(strongest, claim);
  }
  Series failed{"failed", Style::Crosses, Tone::Red};
  Series dots{"trials", Style::Circles, Tone::Blue};
  for (const auto& [point, claim] : claims) {
    (std::isinf(claim.ms) ? failed : dots).add({point.first, point.second}, claim.position);
    if (!std::isinf(claim.ms)) dots.values.push_back(claim.ms);
  }
  chart.series.push_back(std::move(failed));
  chart.series.push_back(std::move(dots));
  if (!brush.empty()) dim_others(chart, [&](size_t position) { return brush.keeps(state, position); });
}

}  // namespace

std::optional<ChartPoint> KnobPlane::point_of(const Trial& trial) const {
  if (trial.sketch != sketch) return {};
  const auto x = trial.knobs.find(across.name), y = trial.knobs.find(up.name);
  if (x == trial.knobs.end() || y == trial.knobs.end()) return {};
  return ChartPoint(static_cast<double>(x->second), static_cast<double>(y->second));
}

Chart landscape_chart(const Landscape& land, const KnobPlane& plane, const SessionState& state, size_t task,
                      const Brush& brush) {
  const auto axis = [](const Knob& knob, const Interval& side) {
    const double margin = std::pow(side.high / side.low, 0.045);
    return ChartAxis{knob.name, {side.low / margin, side.high * margin}, ChartAxis::Scale::Doublings};
  };
  Chart chart{axis(plane.across, land.across), axis(plane.up, land.up)};
  Series illegal{"illegal", Style::Specks, Tone::Faint};
  chart.heat = heat_of(land, illegal);
  chart.colours = time_colours(state, task);
  chart.series = {std::move(illegal), droplet_steps(state, state.progress(task), plane)};
  add_trials(chart, state, state.progress(task), plane, brush);
  return chart;
}

void add_descent(Chart& chart, const KnobPlane& plane, const Descent& descent, size_t last) {
  const auto column_of = [&](const Knob& knob) {
    return static_cast<size_t>(std::ranges::find(descent.names, knob.name) - descent.names.begin());
  };
  const size_t across = column_of(plane.across), up = column_of(plane.up);
  Series paths{"paths", Style::Path, Tone::Orange};
  Series heads{"seeds", Style::Diamonds, Tone::Orange};
  for (const DescentPath& path : descent.paths) {
    for (size_t at = 0; at <= last && at < path.size(); ++at)
      paths.points.emplace_back(path[at].at(across), path[at].at(up));
    heads.points.push_back(paths.points.back());
    paths.end_path();
  }
  // The paths run below the trials' dots.
  const auto dots = std::ranges::find(chart.series, "trials", &Series::name);
  chart.series.insert(dots, std::move(paths));
  chart.series.push_back(std::move(heads));
}

}  // namespace runnel
