#pragma once

#include "engine/support/channel.h"
#include "sessions/tuning/tuning_context.h"

/// A kernel is timed alone, but in a model it finds its input in whichever core's cache the kernel before has
/// left it. So a run ends with a race of whole models, in a `runnel-confirmer` process.
namespace runnel {

/// A trial for each task. One that has none takes its default, and has 0 here.
using LineUp = std::vector<int>;

/// About how long that race takes, or 0 if this run has none.
double seconds_to_confirm(const TuningContext& context);

/// Races the tasks' bests against the schedules that the run `began` with and the runners-up, and records the
/// result. If the race fails, it records why.
void confirm_on_whole_model(TuningContext& context, const LineUp& began,
                            const std::vector<std::optional<int>>& runners_up);

/// The milliseconds of each turn.
struct ModelTimes {
  std::vector<std::vector<double>> by_task;  ///< Of all a task's kernels.
  std::vector<double> whole;
  Timeline timeline{};
};

/// `line_ups` start with that of the bests and then the one that the run began with. `time` lets some take
/// turns. A task changes its schedule if another proves faster in the model. If the model is then slower than
/// it began, all go back.
Confirmation judge_line_ups(const std::vector<LineUp>& line_ups,
                            const std::function<std::vector<ModelTimes>(const std::vector<LineUp>&)>& time);

/// The side of a `runnel-confirmer`.
void serve_confirmation(const Channel& channel);

}  // namespace runnel
