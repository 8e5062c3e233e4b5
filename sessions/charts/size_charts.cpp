#include "sessions/charts/size_charts.h"

#include <algorithm>

#include "engine/formula/print.h"
#include "sessions/analysis/ranges.h"
#include "sessions/log/parts.h"

namespace runnel {
namespace {

/// A size of 0 is drawn as 1, since the axis is logarithmic.
ChartPoint point_at(const Formula& scale, const SizeValues& sizes, double ms) {
  return {std::max(at_sizes(scale, sizes).value(), 1.0), ms};
}

Chart by_size(std::vector<Series> series, const Formula& scale, const SizeValues& chosen,
              const std::string& up, const std::string& if_empty) {
  for (Series& line : series) {
    if (line.ids.empty()) std::ranges::sort(line.points, {}, &ChartPoint::x);
  }
  Chart chart{.series = std::move(series)};
  chart.x = {to_string(scale), chart.span(&ChartPoint::x, true), ChartAxis::Scale::Doublings};
  chart.y = {up, chart.span(&ChartPoint::y, true), ChartAxis::Scale::Decades, ChartAxis::Unit::Milliseconds};
  if (std::ranges::all_of(chart.series, [](const Series& line) { return line.points.empty(); }))
    chart.note = if_empty;
  if (chart.note.empty() && at_sizes(scale, chosen).is_constant()) {
    const ChartPoint foot = point_at(scale, chosen, chart.y.range.low);
    chart.series.push_back(
        {"chosen size", Series::Style::Path, Tone::Ink, {foot, {foot.x, chart.y.range.high}}});
    chart.x.range = chart.span(&ChartPoint::x, true);
  }
  return chart;
}

}  // namespace

Chart model_size_chart(const SessionState& state, const SizeValues& chosen) {
  const NamedSizes named = named_sizes_of(state.header());
  if (named.empty())
    return {.note = "This session has fixed shapes. To tune for a range, give a size as 1..256."};
  Formula scale = 1;
  for (const auto& [name, range] : named)
    scale *= Formula::size(name, range) + (range.low == 0 && named.size() > 1 ? 1 : 0);
  Series plain{"default kernels", Series::Style::Dashes, Tone::Faint};
  Series best{"tuned kernels", Series::Style::Line, Tone::Orange};
  for (const auto& [sizes, default_ms, best_ms] : totals_by_size(state)) {
    if (default_ms) plain.points.push_back(point_at(scale, sizes, *default_ms));
    if (best_ms) best.points.push_back(point_at(scale, sizes, *best_ms));
  }
  Series peer{"ONNX Runtime", Series::Style::Line, Tone::Purple};
  Series whole{"Runnel, whole model", Series::Style::Diamonds, Tone::Green};
  for (const auto& [sizes, race] : state.races_by_size()) {
    if (!at_sizes(scale, sizes).is_constant()) continue;
    peer.points.push_back(point_at(scale, sizes, race.peer_ms));
    whole.points.push_back(point_at(scale, sizes, race.latency_ms));
  }
  return by_size({plain, best, peer, whole}, scale, chosen, "time",
                 "This shows once every task is measured.");
}

Chart task_size_chart(const SessionState& state, size_t task, const SizeValues& chosen) {
  const Task& own = state.tasks()[task];
  if (!own.has_range()) return {.note = "This task is the same at every size."};
  const Formula scale = scale_of(own.computation);
  std::vector<Series> series;
  const auto add_line = [&](const std::string& name, Series::Style style, Tone tone,
                            const std::vector<double>& by_size_ms) {
    Series& line = series.emplace_back(Series{name, style, tone});
    for (size_t size = 0; size < by_size_ms.size(); ++size)
      line.points.push_back(point_at(scale, own.timed_sizes[size], by_size_ms[size]));
  };
  if (const std::optional<size_t> plain = state.progress(task).default_trial)
    add_line("default", Series::Style::Dashes, Tone::Faint, state.trials()[*plain].result.by_size_ms);
  constexpr std::array kTones{Tone::Orange, Tone::Blue, Tone::Green, Tone::Purple, Tone::Red, Tone::Sky};
  for (size_t number = 0; const RangePart& part : range_parts(state, task)) {
    const Tone tone = kTones[number++ % kTones.size()];
    add_line("trial " + std::to_string(part.trial->id), Series::Style::Line, tone,
             part.trial->result.by_size_ms);
    Series serves{{}, Series::Style::Circles, tone};
    for (const ChartPoint& point : series.back().points) {
      if (point.x >= static_cast<double>(part.scale.low) && point.x <= static_cast<double>(part.scale.high))
        serves.add(point, static_cast<size_t>(part.trial - state.trials().data()));
    }
    series.push_back(serves);
  }
  return by_size(series, scale, chosen, "first timing", "Nothing is measured yet.");
}

}  // namespace runnel
