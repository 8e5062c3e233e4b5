#pragma once

#include "sessions/analysis/layer_times.h"
#include "sessions/charts/chart.h"

namespace runnel {

/// One run of the model: Runnel's kernels end to end, with ONNX Runtime's below them. The `selected` task's
/// stand out. The ids count through Runnel's calls, and then through ONNX Runtime's kernels.
Chart timeline_chart(const SessionState& state, Timelines timelines, size_t selected);

/// The task of one of those ids. Of a kernel that spans several, it is the first.
std::optional<size_t> task_of_span(const SessionState& state, Timelines timelines, size_t id);
/// What is known of one of them, on several lines.
std::string span_text(const SessionState& state, Timelines timelines, size_t id);

}  // namespace runnel
