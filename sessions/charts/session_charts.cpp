#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "sessions/analysis/wording.h"
#include "sessions/charts/session_charts.h"

namespace runnel {

using Style = Series::Style;
using Scale = ChartAxis::Scale;

/// More dots would only hide each other.
constexpr size_t kMaxAccuracyDots = 4000;

Chart total_chart(const SessionState& state) {
  Series total{"best schedules", Style::Steps, Tone::Orange};
  for (const auto& [seconds, total_ms] : state.total_history()) total.points.emplace_back(seconds, total_ms);
  Chart chart;
  if (total.points.empty()) {
    chart.note = "This shows once every task has a figure.";
  } else {
    total.points.emplace_back(state.elapsed_s(), total.points.back().y);
    const auto add_level = [&](const std::string& name, Tone tone, double ms) {
      chart.series.push_back({name, Style::Dashes, tone, {{0, ms}, {state.elapsed_s(), ms}}});
    };
    if (const std::optional<double> before = state.total_ms(&TaskProgress::default_ms))
      add_level("default schedules", Tone::Faint, *before);
    chart.series.push_back(total);
    if (const std::optional<Comparison>& last = state.comparison()) {
      add_level("ONNX Runtime", Tone::Purple, last->race.peer_ms);
      chart.series.push_back(
          {"Runnel, whole model", Style::Diamonds, Tone::Green, {{last->elapsed_s, last->race.latency_ms}}});
    }
  }
  chart.x = {"seconds of tuning", {0, std::max(state.elapsed_s() * 1.02, 1.0)}};
  chart.y = {state.header().predict_only ? "all kernels, predicted ms" : "all kernels, ms",
             chart.span(&ChartPoint::y, false)};
  return chart;
}

Chart accuracy_chart(const SessionState& state, size_t task, std::optional<size_t> selected) {
  Series dots{{}, Style::Circles, Tone::Blue};
  Series marker{{}, Style::Selection, Tone::Ink};
  std::vector<double> predicted;
  std::vector<double> measured;
  const std::vector<size_t>& positions = state.progress(task).trials;
  const size_t stride = positions.size() / kMaxAccuracyDots + 1;
  for (size_t row = 0; row < positions.size(); ++row) {
    if (row % stride != 0 && positions[row] != selected) continue;
    const Trial& trial = state.trials()[positions[row]];
    const std::optional<double> latency = trial.result.latency_ms();
    if (!latency || !(trial.predicted_ms > 0)) continue;
    dots.add({predicted.emplace_back(trial.predicted_ms), measured.emplace_back(*latency)}, positions[row]);
    if (positions[row] == selected) marker.points.push_back(dots.points.back());
  }
  if (predicted.size() > 2) dots.name = fmt::format("Spearman {:.2f}", spearman(predicted, measured));
  Chart chart{.series = {dots, marker}};
  const Interval across = chart.span(&ChartPoint::x, true);
  const Interval up = chart.span(&ChartPoint::y, true);
  const Interval both{std::min(across.low, up.low), std::max(across.high, up.high)};
  chart.x = {"forecast ms, before the trial", both, Scale::Decades};
  chart.y = {"first timing, ms", both, Scale::Decades};
  if (predicted.empty()) {
    chart.note = state.header().predict_only ? "This session measures nothing." : "Nothing is measured yet.";
  } else {
    chart.series.push_back(
        {"equal", Style::Dashes, Tone::Faint, {{both.low, both.low}, {both.high, both.high}}});
  }
  return chart;
}

Chart roofline_chart(const SessionState& state, const std::vector<std::optional<RooflinePoint>>& points,
                     size_t selected) {
  Series dots{"tasks", Style::Circles, Tone::Blue};
  Series marker{{}, Style::Selection, Tone::Ink};
  std::set<double> rates{1};
  for (size_t index = 0; index < points.size(); ++index) {
    const std::optional<RooflinePoint>& point = points[index];
    if (!point || point->work.flops == 0) continue;
    const Work& work = point->work;
    rates.insert(work.rate);
    dots.add({work.flops / work.bytes, work.flops / point->best_ms / 1e6}, index);
    if (index == selected) marker.points.push_back(dots.points.back());
  }
  Chart chart{.series = {dots}};
  const Interval across = chart.span(&ChartPoint::x, true);
  const Interval wide{std::min(across.low / 2, 0.1), std::max(across.high * 2, 20 * *rates.rbegin())};
  const DeviceLimits limits = state.limits();
  const double top = limits.gflops * *rates.rbegin();
  constexpr std::array kTones{Tone::Green, Tone::Purple, Tone::Red, Tone::Faint};
  chart.series.clear();
  for (const Roof& roof : roofs_of(state.header().target, limits)) {
    const double ridge = std::max(top / roof.gb_s, wide.low);
    chart.series.push_back({roof.name,
                            Style::Dashes,
                            kTones.at(chart.series.size()),
                            {{wide.low, std::min(wide.low * roof.gb_s, top)}, {ridge, top}}});
  }
  for (const double rate : rates) {
    chart.series.push_back({rate == 1 ? "arithmetic" : fmt::format("matrix, {:.3g}x", rate),
                            Style::Line,
                            rate == 1 ? Tone::Orange : Tone::Ink,
                            {{wide.low, limits.gflops * rate}, {wide.high, limits.gflops * rate}}});
  }
  chart.series.insert(chart.series.end(), {dots, marker});
  const Interval up = chart.span(&ChartPoint::y, true);
  chart.x = {"operations for each byte", wide, Scale::Decades};
  chart.y = {state.header().predict_only ? "predicted GFLOP/s" : "GFLOP/s",
             {up.low / 1.5, up.high * 1.1},
             Scale::Decades};
  return chart;
}

}  // namespace runnel
