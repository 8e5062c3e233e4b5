// The part of `TaskTuner` that works for the user's requests.

#include <fmt/format.h>

#include <utility>

#include "sessions/tuning/task_tuner.h"

namespace runnel {

void TaskTuner::run_request(const ManualRequest& request) {
  std::vector<Schedule> schedules;
  for (const NamedSchedule& named : request.schedules) {
    const std::optional<Schedule> schedule = space_.find(named.sketch, named.knobs);
    if (!schedule || !space_[schedule->sketch].is_legal(schedule->knobs)) {
      throw InputError(
          fmt::format("task '{}' has no such legal schedule of '{}'", request.task, named.sketch));
    }
    schedules.push_back(*schedule);
  }
  if (request.rounds > 0 && progress().is_pinned)
    throw InputError(fmt::format("task '{}' has a pinned schedule, so it is not tuned", request.task));
  // It may have broken into another request of this task.
  const bool was_on_request = std::exchange(on_request_, true);
  measure_default();
  context_.model().focus_on(task().key);
  if (!schedules.empty() && request.profiles) profile(schedules.front());
  if (!schedules.empty() && !request.profiles) measure_by_hand(schedules, !request.is_sweep);
  for (int round = 0; round < request.rounds && may_go_on(); ++round) run_round();
  if (schedules.empty() && request.rounds == 0) get_ready();
  on_request_ = was_on_request;
}

// The worker makes the inputs and the expected output of a task when it first meets it.
void TaskTuner::get_ready() {
  if (open_rounds_ == 0) referee_.open_round();
  if (const std::optional<KernelImage> baseline = bench_.baseline())
    bench_.race({&*baseline}, {.number = 1, .repeat = 1});
}

void TaskTuner::measure_by_hand(const std::vector<Schedule>& schedules, bool retimes) {
  Round unrecorded;
  open_round();
  std::vector<Finalist> measured = try_schedules(schedules, kManualOrigin, unrecorded);
  if (retimes && measured.size() > 1) referee_.retime(measured);
  close_round(std::move(measured), false);
  if (!progress().is_pinned) splitter_.run(true);
  learn();
}

}  // namespace runnel
