#pragma once

#include "sessions/analysis/timing.h"

/// A workload's times at one of its typical sizes, `timed`, which is empty for fixed shapes.
namespace runnel {

/// Of one call, timed alone.
struct TaskFigures {
  std::optional<Timing> best{};
  std::optional<Timing> untuned{};  ///< With the default schedule.
  double share = 0;                 ///< Of all its calls, in the sum of the tasks that have a best.
};
/// By task. One that is superseded, or has nothing to do at these sizes, has no times.
std::vector<TaskFigures> task_figures(const SessionState& state, const SizeValues& timed);

struct ModelFigures {
  std::optional<Timing> whole{};    ///< In one piece.
  std::optional<PeerRace> race{};   ///< The last one.
  std::optional<Timing> kernels{};  ///< The sum of the bests.
  std::optional<Timing> untuned{};  ///< That of the defaults.
};
ModelFigures model_figures(const SessionState& state, const SizeValues& timed);

}  // namespace runnel
