#include "sessions/charts/session_charts.h"

#include <algorithm>
#include <array>

#include "sessions/analysis/wording.h"

namespace runnel {

using Style = Series::Style;

namespace {

/// The scale ends at this multiple of the best, or at a line's start if that is slower.
constexpr double kScaleReach = 3;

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

double slow_edge(const std::vector<Series>& lines, const SessionState& state, size_t task) {
  double edge = 0;
  double reach = 0;
  for (const Series& line : lines) {
    if (line.points.empty()) continue;
    edge = std::max({edge, line.points.front().y, 1.1 * line.points.back().y});
    reach = kScaleReach * line.points.back().y;
  }
  for (const size_t position : state.progress(task).trials) {
    edge = std::max(edge, std::min(state.trials()[position].figure_ms().value_or(0), reach));
  }
  return edge > 0 ? edge : 1;
}

}  // namespace

Chart convergence_chart(const SessionState& state, size_t task, std::optional<size_t> selected,
                        const ConvergenceView& view) {
  const std::vector<size_t>& positions = state.progress(task).trials;
  std::vector<Series> lines = best_lines(state, task, view);
  const double edge_ms = view.as_rate ? HUGE_VAL : slow_edge(lines, state, task);
  std::map<std::string, Series> by_origin;
  Series slower{"slower", Style::Triangles, Tone::Faint};
  Series failed{"failed", Style::Crosses, Tone::Red};
  Series marker{{}, Style::Selection, Tone::Ink};
  for (size_t row = 0; row < positions.size(); ++row) {
    const Trial& trial = state.trials()[positions[row]];
    const std::optional<double> figure = trial.figure_ms();
    const ChartPoint point(place_of(trial, row, view), std::min(figure.value_or(edge_ms), edge_ms));
    if (!by_origin.contains(trial.origin)) by_origin.emplace(trial.origin, series_for(trial.origin));
    (!figure ? failed : *figure > edge_ms ? slower : by_origin.at(trial.origin)).add(point, positions[row]);
    if (positions[row] == selected) marker.points.push_back(point);
  }

  Chart chart{.note = positions.empty() ? "This task has no trial yet." : ""};
  for (auto& [origin, series] : by_origin) chart.series.push_back(std::move(series));
  chart.series.push_back(std::move(slower));
  chart.series.push_back(std::move(failed));
  std::ranges::move(lines, std::back_inserter(chart.series));
  chart.series.push_back(std::move(marker));
  for (Series& series : chart.series) {
    for (ChartPoint& point : series.points) {
      if (view.as_rate) point.y = gflops(state.tasks()[task], point.y).value();
    }
  }
  const std::string source = state.header().predict_only ? "predicted" : "measured";
  chart.x = {view.by_time ? "seconds of tuning" : "trials of the task", chart.span(&ChartPoint::x, false),
             view.by_time ? ChartAxis::Scale::Linear : ChartAxis::Scale::Whole};
  chart.x.range.low = std::min(0.0, -0.01 * chart.x.range.high);
  chart.y = {source + (view.as_rate ? " GFLOP/s" : " latency, ms"), chart.span(&ChartPoint::y, false)};
  return chart;
}

}  // namespace runnel
