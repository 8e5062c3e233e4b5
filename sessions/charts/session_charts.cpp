#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "sessions/analysis/wording.h"
#include "sessions/charts/session_charts.h"

namespace runnel {

using Style = Series::Style;
using Scale = ChartAxis::Scale;

/// More dots would only hide each other.
constexpr size_t kMaxAccuracyDots = 4000;

/// A kernel that does fewer operations than its layer stands for has a higher roof, as one with a faster
/// instruction has. So its dot lies at the rate that every table gives it.
static std::pair<double, std::string> level_roof(const Work& work) {
  const double height = work.rate / work.share;
  return {height, fmt::format("{}, {:.3g}x", work.share == 1 ? "matrix" : "fewer operations", height)};
}

Chart total_chart(const SessionState& state) {
  Series best{"best schedules", Style::Steps, Tone::Orange};
  Series defaults{"default schedules", Style::Steps, Tone::Faint};
  for (const TaskProgress::Standing& total : state.totals()) {
    best.points.emplace_back(total.elapsed_s, total.best_ms);
    if (total.default_ms) defaults.points.emplace_back(total.elapsed_s, *total.default_ms);
  }
  Chart chart;
  if (best.points.empty()) chart.note = "This shows once every task has a figure.";
  for (Series* line : {&defaults, &best}) {
    if (line->points.empty()) continue;
    line->points.emplace_back(state.elapsed_s(), line->points.back().y);
    chart.series.push_back(std::move(*line));
  }
  if (const std::optional<Comparison>& last = state.comparison()) {
    const double peer_ms = last->race.peer_ms;
    chart.series.push_back(
        {"ONNX Runtime", Style::Dashes, Tone::Purple, {{0, peer_ms}, {state.elapsed_s(), peer_ms}}});
  }
  Series whole{"Runnel, whole model", Style::Diamonds, Tone::Green};
  for (const ModelTiming& each : state.model_timings())
    whole.points.emplace_back(each.elapsed_s, each.timing.ms);
  chart.series.push_back(whole);
  chart.x = {"seconds of tuning", {0, std::max(state.elapsed_s() * 1.02, 1.0)}};
  chart.y = {state.header().predict_only ? "sum of the kernels, predicted ms" : "sum of the kernels, ms",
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
    if (!latency || trial.result.is_disturbed || !(trial.predicted_ms > 0)) continue;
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
  const Target& target = state.header().target;
  DeviceLimits limits = state.limits();
  // The names of the level roofs, by their height over that of plain arithmetic.
  std::map<double, std::string> levels{{1, "arithmetic"}};
  const Work* fastest = nullptr;
  for (size_t index = 0; index < points.size(); ++index) {
    const std::optional<RooflinePoint>& point = points[index];
    if (!point || point->work.flops == 0) continue;
    const Work& work = point->work;
    limits = raised_for(work, point->best_ms, target, limits);
    const double layer_flops = work.flops / work.share;
    dots.add({layer_flops / work.bytes, layer_flops / point->best_ms / 1e6}, index);
    if (index == selected) marker.points.push_back(dots.points.back());
    if (index == selected || work.share == 1) levels.insert(level_roof(work));
    if (fastest == nullptr || level_roof(work) > level_roof(*fastest)) fastest = &work;
  }
  if (fastest != nullptr) levels.insert(level_roof(*fastest));
  const double highest = levels.rbegin()->first;
  Chart chart{.series = {dots}};
  const Interval across = chart.span(&ChartPoint::x, true);
  const Interval wide{std::min(across.low / 2, 0.1), std::max(across.high * 2, 20 * highest)};
  const double top = limits.gflops * highest;
  constexpr std::array kTones{Tone::Green, Tone::Purple, Tone::Red, Tone::Faint};
  chart.series.clear();
  for (const Roof& roof : roofs_of(target, limits)) {
    const double ridge = std::max(top / roof.gb_s, wide.low);
    chart.series.push_back({roof.name,
                            Style::Dashes,
                            kTones.at(chart.series.size()),
                            {{wide.low, std::min(wide.low * roof.gb_s, top)}, {ridge, top}}});
  }
  for (const auto& [rate, name] : levels) {
    chart.series.push_back({name,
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
