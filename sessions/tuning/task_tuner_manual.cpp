// The part of `TaskTuner` that works for the user's requests.

#include <fmt/format.h>

#include "engine/support/hash.h"
#include "sessions/tuning/task_tuner.h"

namespace runnel {

constexpr int kNearbyRounds = 3;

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
  if (schedules.empty()) throw InputError("no schedule is given");
  measure_default();
  on_request_ = true;
  context_.model().focus_on(task().key);
  if (request.profiles) {
    profile(schedules.front());
  } else if (!request.searches || !explorer_->history().contains(schedules.front())) {
    measure_by_hand(schedules);
  }
  if (request.searches) search_near(schedules.front(), request.locked);
  on_request_ = false;
}

void TaskTuner::measure_by_hand(const std::vector<Schedule>& schedules) {
  Round unrecorded;
  referee_.open_round();
  std::vector<Finalist> measured = try_schedules(schedules, kManualOrigin, unrecorded);
  if (measured.size() > 1) referee_.retime(measured);
  referee_.close_round(std::move(measured), false);
  splitter_.run(true);
  learn();
}

void TaskTuner::search_near(const Schedule& start, const std::set<std::string>& locked) {
  // Trees have no gradient, so the descent then goes through the shipped networks.
  CostModel shipped(CostModelKind::Neural, 0);
  CostModel& model =
      context_.settings().cost_model_kind() == CostModelKind::Xgboost ? shipped : context_.model();
  const std::unique_ptr<Policy> policy = nearby_policy(
      {space_, model, hash_combine(context_.settings().seed, progress().trials.size()), {.locked = locked}},
      start);
  policy->share_history_of(*explorer_);
  for (int round = 0; round < kNearbyRounds && may_go_on(); ++round) {
    play_round([&] {
      policy->set_deadline(context_.deadline());
      return Batch{policy->propose(policy->batch_size()), kNearbySearch, policy->last_paths()};
    });
  }
}

}  // namespace runnel
