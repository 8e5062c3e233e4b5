#pragma once

#include "sessions/state.h"
#include "ui/charts/chart.h"

namespace runnel::ui {

/// The sum of all kernels' best figures, over the seconds of tuning.
Chart total_chart(const SessionState& state);

/// A task's predicted latencies against its measured ones. The ids are positions in the session's trials.
Chart accuracy_chart(const SessionState& state, size_t task, std::optional<size_t> selected);

/// Each task's best rate against its operations for each byte, under the device's limits. The ids are tasks.
Chart roofline_chart(const SessionState& state, size_t selected);

}  // namespace runnel::ui
