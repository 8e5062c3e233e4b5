#include "sessions/charts/landscape_chart.h"

#include <algorithm>
#include <cmath>
#include <set>

namespace runnel {

using Style = Series::Style;

namespace {

/// The colours end at this multiple of the cheapest legal cell.
constexpr double kColourReach = 4;

HeatMap heat_of(const Landscape& land, Series& illegal) {
  HeatMap heat{"predicted ms", land.across, land.up, {HUGE_VAL, 0}, land.cost_ms, land.illegal};

  const size_t rows = land.cost_ms.rows();
  const size_t columns = land.cost_ms.columns();
  for (size_t row = 0; row < rows; ++row) {
    for (size_t column = 0; column < columns; ++column) {
      const double cost = land.cost_ms(row, column);
      if (land.illegal[row * columns + column]) {
        if ((row + column) % 2 == 0)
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

std::optional<ChartPoint> point_of(const Trial& trial, const LandscapeView& view) {
  const auto x = trial.knobs.find(view.knobs[view.across].name);
  const auto y = trial.knobs.find(view.knobs[view.up].name);
  if (trial.sketch != view.sketch || x == trial.knobs.end() || y == trial.knobs.end()) return {};
  return ChartPoint(static_cast<double>(x->second), static_cast<double>(y->second));
}

/// Many trials share one point of the plane, and the fastest stands for them.
void add_trials(const SessionState& state, const TaskProgress& progress, const LandscapeView& view,
                Chart& chart) {
  std::map<std::pair<double, double>, std::pair<double, size_t>> fastest;
  std::set<std::array<double, 4>> steps;
  for (size_t row = 0; row < progress.trials.size(); ++row) {
    const Trial& trial = state.trials()[progress.trials[row]];
    const std::optional<ChartPoint> point = point_of(trial, view);
    if (!point) continue;
    const std::pair entry{trial.figure_ms().value_or(HUGE_VAL), progress.trials[row]};
    auto& kept = fastest.try_emplace({point->x, point->y}, entry).first->second;
    kept = std::min(kept, entry);
    if (!view.shows_droplet || trial.origin != "droplet") continue;
    const auto round = std::ranges::upper_bound(progress.rounds, row, {}, &TaskProgress::RoundEnd::trials);
    const std::optional<size_t> leader = round == progress.rounds.end() ? std::nullopt : round->leader;
    const std::optional<ChartPoint> centre = leader ? point_of(state.trials()[*leader], view) : std::nullopt;
    if (centre && centre != point) steps.insert({centre->x, centre->y, point->x, point->y});
  }
  for (const std::array<double, 4>& step : steps) {
    chart.series.push_back({step == *steps.begin() ? "Droplet's steps" : "",
                            Style::Path,
                            Tone::Red,
                            {{step[0], step[1]}, {step[2], step[3]}}});
  }
  Series& dots = chart.series.emplace_back(Series{"trials", Style::Diamonds, Tone::Orange});
  for (const auto& [point, entry] : fastest) dots.add({point.first, point.second}, entry.second);
}

void add_replay(const SessionState& state, const LandscapeView& view, const ReplayFrame& frame,
                Chart& chart) {
  if (frame.steps.empty() || frame.steps.front().knobs.size() != view.knobs.size()) return;
  Series path{"descent", Style::Path, Tone::White};
  for (const ReplayStep& step : frame.steps)
    path.points.emplace_back(step.knobs[view.across], step.knobs[view.up]);
  chart.series.push_back(path);
  chart.series.push_back({{}, Style::Circles, Tone::White, path.points});
  chart.series.push_back({"seed", Style::Squares, Tone::White, {path.points.front()}});
  if (!frame.rounded) return;
  const ChartPoint whole(static_cast<double>(frame.rounded->rounded[view.across]),
                         static_cast<double>(frame.rounded->rounded[view.up]));
  chart.series.push_back({"rounded", Style::Rings, Tone::White, {whole}});
  if (const std::optional<ChartPoint> point =
          frame.trial ? point_of(state.trials()[*frame.trial], view) : std::nullopt) {
    chart.series.push_back({"its trial", Style::Squares, Tone::Red, {*point}, {*frame.trial}});
  }
}

}  // namespace

Chart replay_chart(const std::vector<ReplayStep>& steps, size_t shown) {
  if (steps.empty()) return {.note = "No descent to show."};
  Series cost{"smoothed", Style::Line, Tone::Orange};
  Series rounded{"rounded", Style::Circles, Tone::Blue};
  Series broken{"penalised", Style::Crosses, Tone::Red};
  for (const ReplayStep& step : steps) {
    cost.points.emplace_back(step.number, step.cost_ms);
    if (step.rounded_ms) rounded.points.emplace_back(step.number, *step.rounded_ms);
    if (!step.penalties.empty()) broken.points.push_back(cost.points.back());
  }
  Chart chart{
      .series = {
          cost,
          rounded,
          broken,
          {{}, Style::Selection, Tone::Ink, {cost.points[std::clamp<size_t>(shown, 1, steps.size()) - 1]}}}};
  chart.x = {"step", chart.span(&ChartPoint::x, false), ChartAxis::Scale::Whole};
  chart.y = {"predicted ms", chart.span(&ChartPoint::y, false)};
  return chart;
}

Chart landscape_chart(const Landscape& land, const SessionState& state, size_t task,
                      std::optional<size_t> selected, const LandscapeView& view, const ReplayFrame& frame) {
  const auto axis = [&](size_t knob, const Interval& side) {
    const double margin = std::pow(side.high / side.low, 0.025);
    return ChartAxis{view.knobs[knob].name + ": " + view.knobs[knob].meaning,
                     {side.low / margin, side.high * margin},
                     ChartAxis::Scale::Doublings};
  };
  Chart chart{axis(view.across, land.across), axis(view.up, land.up)};
  Series illegal{"illegal", Style::Specks, Tone::Sky};
  chart.heat = heat_of(land, illegal);
  chart.series.push_back(std::move(illegal));
  const TaskProgress& progress = state.progress(task);
  add_trials(state, progress, view, chart);
  add_replay(state, view, frame, chart);
  if (const std::optional<ChartPoint> point =
          selected ? point_of(state.trials()[*selected], view) : std::nullopt) {
    chart.series.push_back({{}, Style::Selection, Tone::White, {*point}});
  }
  return chart;
}

}  // namespace runnel
