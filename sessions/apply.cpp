#include "sessions/apply.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "engine/search/space.h"

namespace runnel {
namespace {

AppliedSchedule apply_schedule(const Task& task, const Target& target, const SessionState* session) {
  const auto fall_back = [&](std::string reason) {
    const SearchSpace space(task.computation, target, task.cold_constants);
    return AppliedSchedule{space.concrete_nest(space.default_schedule()), std::move(reason)};
  };
  if (session == nullptr) return fall_back("no session is given");
  if (session->header().predict_only) {
    return fall_back("the session holds predictions, which were never checked or timed");
  }
  const std::string tuned_on = session->header().target.description();
  if (tuned_on != target.description()) {
    return fall_back("the session was tuned on another device, " + tuned_on);
  }
  const auto known = std::ranges::find(session->tasks(), task.key, &Task::key);
  if (known == session->tasks().end()) return fall_back("the session has no such task");
  const Trial* best = session->best_trial(static_cast<size_t>(known - session->tasks().begin()));
  if (best == nullptr) return fall_back("the session has no measured trial of it");
  // The knobs are named after the axes of the session's own copy of the computation.
  const SearchSpace space(known->computation, target, task.cold_constants);
  const std::optional<Schedule> schedule = space.find(best->sketch, best->knobs);
  if (!schedule) return fall_back("its best trial names a sketch or knobs that the task does not have");
  return {space.concrete_nest(*schedule), {}};
}

}  // namespace

std::vector<AppliedSchedule> apply_schedules(const std::vector<Task>& tasks, const Target& target,
                                             const SessionState* session) {
  std::vector<AppliedSchedule> applied;
  applied.reserve(tasks.size());
  for (const Task& task : tasks) applied.push_back(apply_schedule(task, target, session));
  return applied;
}

nlohmann::ordered_json schedules_json(const std::vector<Task>& tasks,
                                      const std::vector<AppliedSchedule>& schedules) {
  nlohmann::ordered_json json{
      {"tuned_kernels", 0}, {"default_kernels", 0}, {"tasks", nlohmann::json::array()}};
  for (size_t t = 0; t < tasks.size(); ++t) {
    const Task& task = tasks[t];
    const bool tuned = schedules[t].why_default.empty();
    auto& count = json[tuned ? "tuned_kernels" : "default_kernels"];
    count = count.get<int>() + task.count;
    json["tasks"].push_back({{"name", task.name},
                             {"key", task.key},
                             {"count", task.count},
                             {"flops", task.flops},
                             {"tuned", tuned}});
    if (!tuned) json["tasks"].back()["why_default"] = schedules[t].why_default;
  }
  return json;
}

}  // namespace runnel
