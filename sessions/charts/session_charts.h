#pragma once

#include "sessions/analysis/roofline.h"
#include "sessions/charts/chart.h"
#include "sessions/log/state.h"

namespace runnel {

/// Another session, drawn beside the one on show.
struct Overlay {
  std::string name;
  std::shared_ptr<const SessionState> state;
};

struct ConvergenceView {
  bool by_time = false;
  bool as_rate = false;  ///< GFLOP/s in place of latency.
  std::vector<Overlay> overlays{};
};

/// A dot for each trial of a task, by origin and with its interval, and a line for the best as the races
/// found it. Failures sit along the slow edge. The ids are positions in the session's trials.
Chart convergence_chart(const SessionState& state, size_t task, std::optional<size_t> selected,
                        const ConvergenceView& view);

/// The sums of the kernels over the seconds of tuning, each time of the whole model, and the level of the
/// last comparison's peer.
Chart total_chart(const SessionState& state);

/// A task's predicted latencies against its measured ones. The ids are positions in the session's trials.
Chart accuracy_chart(const SessionState& state, size_t task, std::optional<size_t> selected);

/// Each task's best rate against its operations for each byte, under a roof for each level of the memory and
/// for each rate of instructions. The ids are tasks.
Chart roofline_chart(const SessionState& state, const std::vector<std::optional<RooflinePoint>>& points,
                     size_t selected);

}  // namespace runnel
