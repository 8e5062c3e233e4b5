#pragma once

#include "sessions/charts/chart.h"
#include "sessions/log/state.h"

namespace runnel {

/// The whole workload's time against its size, with ONNX Runtime's where the two were raced.
/// In both charts, an upright line marks the `chosen` sizes.
Chart model_size_chart(const SessionState& state, const SizeValues& chosen);

/// The same for one task: its default, and a line for the schedule of each part. The ids are positions in the
/// session's trials.
Chart task_size_chart(const SessionState& state, size_t task, const SizeValues& chosen);

}  // namespace runnel
