#include "sessions/charts/session_charts.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "sessions/analysis/timing.h"
#include "sessions/analysis/wording.h"
#include "sessions/charts/chart_edits.h"

namespace runnel {

using Style = Series::Style;

namespace {

Series series_for(const std::string& origin) {
  static const std::map<std::string, std::pair<Style, Tone>> looks{
      {"default", {Style::Rings, Tone::Ink}},       {"gradient", {Style::Circles, Tone::Blue}},
      {"droplet", {Style::Diamonds, Tone::Green}},  {"nearby", {Style::Circles, Tone::Purple}},
      {kPartOrigin, {Style::Triangles, Tone::Sky}}, {kManualOrigin, {Style::Squares, Tone::Purple}}};
  const auto [style, tone] = looks.contains(origin) ? looks.at(origin) : std::pair{Style::Squares, Tone::Sky};
  return {origin, style, tone};
}

double place_of(const Trial& trial, size_t row, const ConvergenceView& view) {
  return view.by_time ? trial.elapsed_s : static_cast<double>(row + 1);
}

/// In milliseconds.
Series best_line(const SessionState& state, size_t task, const ConvergenceView& view, const std::string& name,
                 Tone tone) {
  Series line{name, Style::Steps, tone};
  const TaskProgress& progress = state.progress(task);
  for (const TaskProgress::Standing& standing : progress.standings) {
    const double x = view.by_time ? standing.elapsed_s : static_cast<double>(standing.trials);
    if (!line.points.empty() && line.points.back().x == x) line.points.pop_back();
    line.points.emplace_back(x, standing.best_ms);
  }
  if (line.points.empty()) return line;
  const double end = place_of(state.trials()[progress.trials.back()], progress.trials.size() - 1, view);
  line.points.emplace_back(std::max(end, line.points.back().x), line.points.back().y);
  return line;
}

std::vector<Series> best_lines(const SessionState& state, size_t task, const ConvergenceView& view) {
  constexpr std::array kTones{Tone::Purple, Tone::Ink, Tone::Sky, Tone::Red};
  std::vector<Series> lines;
  for (const Overlay& overlay : view.overlays) {
    const std::vector<Task>& tasks = overlay.state->tasks();
    const auto twin = std::ranges::find(tasks, state.tasks()[task].key, &Task::key);
    if (twin == tasks.end()) continue;
    lines.push_back(best_line(*overlay.state, static_cast<size_t>(twin - tasks.begin()), view, overlay.name,
                              kTones[lines.size() % kTones.size()]));
  }
  lines.push_back(best_line(state, task, view, "the best", Tone::Orange));
  return lines;
}

/// A series for each origin, and one for the disturbed. Failures go to `failed`, without a height.
std::vector<Series> trial_dots(const SessionState& state, size_t task, const ConvergenceView& view,
                               Series& failed) {
  const std::vector<size_t>& positions = state.progress(task).trials;
  std::map<std::string, Series> by_origin;
  Series disturbed{"disturbed", Style::Triangles, Tone::Red};
  for (size_t row = 0; row < positions.size(); ++row) {
    const Trial& trial = state.trials()[positions[row]];
    const std::optional<Timing> timing = timing_of(state, positions[row]);
    if (!timing) {
      failed.add({place_of(trial, row, view), NAN}, positions[row]);
      continue;
    }
    if (!by_origin.contains(trial.origin)) by_origin.emplace(trial.origin, series_for(trial.origin));
    Series& dots = timing->is_disturbed ? disturbed : by_origin.at(trial.origin);
    dots.add({place_of(trial, row, view), timing->ms}, positions[row]);
    const ConfidenceInterval interval = timing->interval.value_or(ConfidenceInterval{timing->ms, timing->ms});
    if (!state.header().predict_only) dots.errors.push_back({interval.low, interval.high});
  }
  std::vector<Series> all;
  all.reserve(by_origin.size() + 1);
  for (auto& [origin, series] : by_origin) all.push_back(std::move(series));
  all.push_back(std::move(disturbed));
  return all;
}

void turn_into_rates(Series& series, const Task& task) {
  for (ChartPoint& point : series.points) point.y = gflops(task, point.y).value();
  for (Interval& error : series.errors)
    error = {gflops(task, error.high).value(), gflops(task, error.low).value()};
}

}  // namespace

Chart convergence_chart(const SessionState& state, size_t task, std::optional<size_t> selected,
                        const ConvergenceView& view) {
  Series failed{"failed", Style::Crosses, Tone::Red};
  Chart chart{.series = trial_dots(state, task, view, failed),
              .note = state.progress(task).trials.empty() ? "This task has no trial yet." : ""};
  std::ranges::move(best_lines(state, task, view), std::back_inserter(chart.series));
  for (Series& series : chart.series) {
    if (view.as_rate) turn_into_rates(series, state.tasks()[task]);
  }
  const double slow_edge = view.as_rate ? 0 : chart.span(&ChartPoint::y, true).high;
  for (ChartPoint& point : failed.points) point.y = slow_edge;
  chart.series.push_back(std::move(failed));
  ring_dot(chart, selected);

  chart.x = {view.by_time ? "seconds of tuning" : "trials of the task", chart.span(&ChartPoint::x, false),
             view.by_time ? ChartAxis::Scale::Linear : ChartAxis::Scale::Whole};
  chart.x.range.low = std::min(0.0, -0.01 * chart.x.range.high);
  const std::string source = state.header().predict_only ? "predicted" : "measured";
  if (view.as_rate) {
    chart.y = {source + " GFLOP/s", chart.span(&ChartPoint::y, false)};
  } else {
    chart.y = {source + " time", chart.span(&ChartPoint::y, true), ChartAxis::Scale::Decades,
               ChartAxis::Unit::Milliseconds};
  }
  return chart;
}

}  // namespace runnel
