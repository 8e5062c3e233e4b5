#include <QObject>
#include <algorithm>

#include "sessions/analysis/wording.h"
#include "ui/charts/session_charts.h"

namespace runnel::ui {

using Style = Series::Style;
using Scale = ChartAxis::Scale;

/// More dots would only hide each other.
constexpr size_t kMaxAccuracyDots = 4000;

Chart total_chart(const SessionState& state) {
  Series total{QObject::tr("best schedules"), Style::Steps, Tone::Orange};
  for (const auto& [seconds, total_ms] : state.total_history()) total.points.emplace_back(seconds, total_ms);
  Chart chart;
  if (total.points.empty()) {
    chart.note = QObject::tr("This shows once every task has a figure.");
  } else {
    const double first_ms = total.points.front().y();
    total.points.emplace_back(state.elapsed_s(), total.points.back().y());
    chart.series = {
        {QObject::tr("at first"), Style::Dashes, Tone::Faint, {{0, first_ms}, {state.elapsed_s(), first_ms}}},
        total};
  }
  chart.x = {QObject::tr("seconds of tuning"), {0, std::max(state.elapsed_s() * 1.02, 1.0)}};
  chart.y = {
      state.header().predict_only ? QObject::tr("all kernels, predicted ms") : QObject::tr("all kernels, ms"),
      chart.span(&QPointF::y, false)};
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
  if (predicted.size() > 2)
    dots.name = QObject::tr("Spearman %1").arg(spearman(predicted, measured), 0, 'f', 2);
  Chart chart{.series = {dots, marker}};
  const Interval across = chart.span(&QPointF::x, true);
  const Interval up = chart.span(&QPointF::y, true);
  const Interval both{std::min(across.low, up.low), std::max(across.high, up.high)};
  chart.x = {QObject::tr("predicted ms"), both, Scale::Decades};
  chart.y = {QObject::tr("measured ms"), both, Scale::Decades};
  if (predicted.empty()) {
    chart.note = state.header().predict_only ? QObject::tr("This session measures nothing.")
                                             : QObject::tr("Nothing is measured yet.");
  } else {
    chart.series.push_back(
        {QObject::tr("equal"), Style::Dashes, Tone::Faint, {{both.low, both.low}, {both.high, both.high}}});
  }
  return chart;
}

Chart roofline_chart(const SessionState& state, size_t selected) {
  Series dots{QObject::tr("tasks"), Style::Circles, Tone::Blue};
  Series marker{{}, Style::Selection, Tone::Ink};
  for (size_t index = 0; index < state.tasks().size(); ++index) {
    const Task& task = state.tasks()[index];
    const std::optional<double> rate = gflops(task, state.progress(index).best_ms);
    if (!rate || task.flops == 0) continue;
    dots.add({task.flops / static_cast<double>(task.bytes()), *rate}, index);
    if (index == selected) marker.points.push_back(dots.points.back());
  }
  Chart chart{.series = {dots, marker}};
  const Interval across = chart.span(&QPointF::x, true);
  const Interval wide{across.low / 3, across.high * 3};
  const DeviceLimits limits = state.limits();
  Series roof{limits.memory_gb_s > 0 ? QObject::tr("memory and peak") : QObject::tr("peak"), Style::Line,
              Tone::Orange};
  const double ridge = limits.memory_gb_s > 0 ? limits.gflops / limits.memory_gb_s : 0;
  for (const double intensity : {wide.low, std::clamp(ridge, wide.low, wide.high), wide.high}) {
    roof.points.emplace_back(intensity, intensity < ridge ? intensity * limits.memory_gb_s : limits.gflops);
  }
  chart.series.push_back(roof);
  const Interval up = chart.span(&QPointF::y, true);
  chart.x = {QObject::tr("operations for each byte"), wide, Scale::Decades};
  chart.y = {state.header().predict_only ? QObject::tr("predicted GFLOP/s") : QObject::tr("GFLOP/s"),
             {up.low / 1.5, up.high * 1.1},
             Scale::Decades};
  return chart;
}

}  // namespace runnel::ui
