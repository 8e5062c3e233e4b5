#include "sessions/charts/timeline_chart.h"

#include <fmt/format.h>

#include <algorithm>

#include "sessions/analysis/wording.h"

namespace runnel {
namespace {

std::string why_no_timeline(const SessionState& state) {
  return state.header().predict_only
             ? "This session only predicts. Nothing has run, so it has no timeline."
             : "No whole run has been timed kernel by kernel yet. Compare with ONNX Runtime times one.";
}

std::string call_label(const SessionState& state, const Timeline::Call& call) {
  const std::optional<size_t> task = task_of(call, state.tasks());
  const std::string label = task ? state.tasks()[*task].label : "A kernel that this session has not tuned";
  return call.node.empty() ? label : call.node + ": " + label;
}

std::string kernel_time_text(const KernelTime& time) {
  return fmt::format("{} in this run, and {} in the median", time_text(time.ms),
                     timing_text(Timing{time.median_ms, time.interval}));
}

}  // namespace

Chart timeline_chart(const SessionState& state, Timelines timelines, size_t selected) {
  if (timelines.own.calls.empty()) return {.note = why_no_timeline(state)};
  Series others{{}, Series::Style::Spans, Tone::Blue};
  Series chosen{"selected layer", Series::Style::Spans, Tone::Orange};
  Series left_over{"belongs to no layer", Series::Style::Spans, Tone::Faint};
  const auto is_selected = [&](const Timeline::Call& call) {
    return task_of(call, state.tasks()) == selected;
  };

  Chart chart;
  chart.y.names = {"Runnel"};
  if (!timelines.compared.peer_kernels.empty()) chart.y.names = {"ONNX Runtime", "Runnel"};
  const auto own_lane = static_cast<double>(chart.y.names.size() - 1);
  size_t id = 0;
  double own_ms = 0, peer_ms = 0;
  const auto append = [&](Series& series, double lane, double& end_ms, const KernelTime& time) {
    series.add_span({end_ms, end_ms + time.ms}, lane, id++);
    end_ms += time.ms;
  };
  for (const Timeline::Call& call : timelines.own.calls)
    append(is_selected(call) ? chosen : others, own_lane, own_ms, call.time);
  for (const Timeline::PeerKernel& kernel : timelines.compared.peer_kernels) {
    const bool is_chosen = std::ranges::any_of(
        kernel.calls, [&](size_t call) { return is_selected(timelines.compared.calls[call]); });
    Series& plain = kernel.calls.empty() ? left_over : others;
    append(is_chosen ? chosen : plain, 0, peer_ms, kernel.time);
  }

  constexpr double kMargin = 1.01;
  chart.series = {others, left_over, chosen};
  chart.x = {
      "", {0, kMargin * std::max(own_ms, peer_ms)}, ChartAxis::Scale::Linear, ChartAxis::Unit::Milliseconds};
  chart.y.range = {-0.5, own_lane + 0.5};
  return chart;
}

std::optional<size_t> task_of_span(const SessionState& state, Timelines timelines, size_t id) {
  if (id < timelines.own.calls.size()) return task_of(timelines.own.calls[id], state.tasks());
  const Timeline::PeerKernel& kernel = timelines.compared.peer_kernels.at(id - timelines.own.calls.size());
  if (kernel.calls.empty()) return {};
  return task_of(timelines.compared.calls[kernel.calls.front()], state.tasks());
}

std::string span_text(const SessionState& state, Timelines timelines, size_t id) {
  if (id < timelines.own.calls.size()) {
    const Timeline::Call& call = timelines.own.calls[id];
    return call_label(state, call) + "\n" + kernel_time_text(call.time);
  }
  const Timeline::PeerKernel& kernel = timelines.compared.peer_kernels.at(id - timelines.own.calls.size());
  std::string text =
      fmt::format("{}: ONNX Runtime's {}\n{}", kernel.name, kernel.op, kernel_time_text(kernel.time));
  if (kernel.calls.empty()) text += "\nIt belongs to no layer.";
  for (const size_t call : kernel.calls) text += "\nFor " + call_label(state, timelines.compared.calls[call]);
  for (const size_t call : kernel.helped_calls)
    text += "\nWith a lesser node of " + call_label(state, timelines.compared.calls[call]);
  return text;
}

}  // namespace runnel
