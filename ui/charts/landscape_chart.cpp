#include "ui/charts/landscape_chart.h"

#include <QObject>
#include <algorithm>
#include <cmath>

#include "ui/models/text.h"

namespace runnel::ui {

using Style = Series::Style;

namespace {

/// The colours end at this multiple of the cheapest legal cell.
constexpr double kColourReach = 4;
constexpr double kDescentShareOfReplay = 0.6;

HeatMap heat_of(const Landscape& land, Series& illegal) {
  HeatMap heat{QObject::tr("predicted ms"), land.across, land.up, {HUGE_VAL, 0}, land.cost_ms, land.illegal};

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

const Descent* descent_for(const TaskProgress& progress, const LandscapeView& view) {
  const Descent* latest = nullptr;
  for (const auto& [round, descent] : progress.descents) {
    const bool fits =
        descent.sketch == view.sketch && std::ranges::equal(descent.names, view.knobs, {}, {}, &Knob::name);
    if (fits && view.round.value_or(round) == round) latest = &descent;
  }
  return latest;
}

void add_descent(const Descent& descent, const LandscapeView& view, Chart& chart) {
  const double share = std::min(view.replayed / kDescentShareOfReplay, 1.0);
  std::set<std::pair<int64_t, int64_t>> rounded;
  for (const DescentPath& path : descent.paths) {
    Series line{&path == descent.paths.data() ? QObject::tr("descent") : QString(), Style::Path, Tone::White};
    const auto steps = static_cast<size_t>(std::ceil(share * static_cast<double>(path.size())));
    for (const std::vector<double>& point : std::span(path).first(steps)) {
      line.points.emplace_back(point[view.across], point[view.up]);
      const KnobValues whole = round_knobs(view.knobs, point, Snap::EvenSplits);
      rounded.emplace(whole[view.across], whole[view.up]);
    }
    chart.series.push_back(std::move(line));
  }
  Series& rings = chart.series.emplace_back(Series{QObject::tr("rounded"), Style::Rings, Tone::White});
  for (const auto& [x, y] : rounded) rings.points.emplace_back(x, y);
}

std::optional<QPointF> point_of(const Trial& trial, const LandscapeView& view) {
  const auto x = trial.knobs.find(view.knobs[view.across].name);
  const auto y = trial.knobs.find(view.knobs[view.up].name);
  if (trial.sketch != view.sketch || x == trial.knobs.end() || y == trial.knobs.end()) return {};
  return QPointF(static_cast<double>(x->second), static_cast<double>(y->second));
}

/// Many trials share one point of the plane, and the fastest stands for them.
void add_trials(const SessionState& state, const TaskProgress& progress, const LandscapeView& view,
                Chart& chart) {
  auto [first, end] =
      view.round ? rows_of_round(progress, *view.round) : std::pair{size_t{0}, progress.trials.size()};
  const double share =
      std::clamp((view.replayed - kDescentShareOfReplay) / (1 - kDescentShareOfReplay), 0.0, 1.0);
  end = first + static_cast<size_t>(std::round(share * static_cast<double>(end - first)));
  std::map<std::pair<double, double>, std::pair<double, size_t>> fastest;
  std::set<std::array<double, 4>> steps;
  for (size_t row = first; row < end; ++row) {
    const Trial& trial = state.trials()[progress.trials[row]];
    const std::optional<QPointF> point = point_of(trial, view);
    if (!point) continue;
    const std::pair entry{trial.figure_ms().value_or(HUGE_VAL), progress.trials[row]};
    auto& kept = fastest.try_emplace({point->x(), point->y()}, entry).first->second;
    kept = std::min(kept, entry);
    if (trial.origin != "droplet") continue;
    const auto round = std::ranges::upper_bound(progress.rounds, row, {}, &TaskProgress::RoundEnd::trials);
    const std::optional<size_t> leader = round == progress.rounds.end() ? std::nullopt : round->leader;
    const std::optional<QPointF> centre = leader ? point_of(state.trials()[*leader], view) : std::nullopt;
    if (centre && centre != point) steps.insert({centre->x(), centre->y(), point->x(), point->y()});
  }
  for (const std::array<double, 4>& step : steps) {
    chart.series.push_back({step == *steps.begin() ? QObject::tr("Droplet's steps") : QString(),
                            Style::Path,
                            Tone::Red,
                            {{step[0], step[1]}, {step[2], step[3]}}});
  }
  Series& dots = chart.series.emplace_back(Series{QObject::tr("trials"), Style::Diamonds, Tone::Orange});
  for (const auto& [point, entry] : fastest) dots.add({point.first, point.second}, entry.second);
}

}  // namespace

std::pair<size_t, size_t> rows_of_round(const TaskProgress& progress, size_t round) {
  return {round == 0 ? 0 : progress.rounds[round - 1].trials, progress.rounds[round].trials};
}

std::vector<size_t> rounds_of(const SessionState& state, size_t task, const std::string& sketch) {
  const TaskProgress& progress = state.progress(task);
  std::vector<size_t> rounds;
  for (size_t round = 0; round < progress.rounds.size(); ++round) {
    const auto [first, end] = rows_of_round(progress, round);
    if (std::ranges::any_of(std::span(progress.trials).subspan(first, end - first),
                            [&](size_t position) { return state.trials()[position].sketch == sketch; })) {
      rounds.push_back(round);
    }
  }
  return rounds;
}

Chart landscape_chart(const Landscape& land, const SessionState& state, size_t task,
                      std::optional<size_t> selected, const LandscapeView& view) {
  const auto axis = [&](size_t knob, const Interval& side) {
    const double margin = std::pow(side.high / side.low, 0.025);
    return ChartAxis{qt(view.knobs[knob].name + ": " + view.knobs[knob].meaning),
                     {side.low / margin, side.high * margin},
                     ChartAxis::Scale::Doublings};
  };
  Chart chart{axis(view.across, land.across), axis(view.up, land.up)};
  Series illegal{QObject::tr("illegal"), Style::Specks, Tone::Sky};
  chart.heat = heat_of(land, illegal);
  chart.series.push_back(std::move(illegal));
  const TaskProgress& progress = state.progress(task);
  if (const Descent* descent = descent_for(progress, view)) add_descent(*descent, view, chart);
  add_trials(state, progress, view, chart);
  if (const std::optional<QPointF> point =
          selected ? point_of(state.trials()[*selected], view) : std::nullopt) {
    chart.series.push_back({{}, Style::Selection, Tone::White, {*point}});
  }
  return chart;
}

}  // namespace runnel::ui
