#pragma once

#include "sessions/state.h"
#include "ui/charts/chart.h"

namespace runnel::ui {

/// Another session, drawn beside the one on show.
struct Overlay {
  QString name;
  std::shared_ptr<const SessionState> state;
};

struct ConvergenceView {
  bool by_time = false;
  bool as_rate = false;  ///< GFLOP/s in place of latency.
  std::vector<Overlay> overlays{};
};

/// A dot for each trial of a task, by origin, and a line for the fastest so far. Failures, and trials too
/// slow for the scale, sit along the slow edge. The ids are positions in the session's trials.
Chart convergence_chart(const SessionState& state, size_t task, std::optional<size_t> selected,
                        const ConvergenceView& view);

}  // namespace runnel::ui
