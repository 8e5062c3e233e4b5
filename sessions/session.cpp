#include "sessions/session.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "engine/codegen/codegen.h"
#include "engine/support/error.h"
#include "sessions/task_scheduler.h"
#include "sessions/task_tuner.h"

namespace runnel {
namespace {

SessionHeader header_for(const SessionRequest& request) {
  const std::string folder = request.folder.string();
  if (folder.empty()) throw InputError("no session folder is given");
  std::optional<SessionHeader> earlier;
  if (is_session(request.folder) || !request.workload) earlier = read_session(request.folder).header();
  const Target target =
      choose_target(request.target, earlier ? std::optional(earlier->target) : std::nullopt);
  if (earlier && earlier->target.description() != target.description()) {
    throw InputError(fmt::format("the session '{}' was tuned on {}, not on {}; use another folder", folder,
                                 earlier->target.description(), target.description()));
  }
  check_compilable(target);
  if (!request.workload) return {earlier->workload, target, earlier->tasks, earlier->predict_only};
  if (target.gpu.preset && !request.predict_only) {
    throw InputError(fmt::format("{} is no device, so nothing can be timed on it; add --predict-only",
                                 target.description()));
  }
  if (earlier && earlier->predict_only != request.predict_only) {
    throw InputError(fmt::format(
        "the session '{}' holds {}, and the two never mix; use another folder", folder,
        earlier->predict_only ? "predictions, not measurements" : "measurements, not predictions"));
  }

  SessionHeader header{*request.workload, target, load_workload(*request.workload, target).tasks,
                       request.predict_only, file_of(*request.workload)};
  if (header.tasks.empty()) throw InputError("the model computes nothing, so there is nothing to tune");
  if (earlier && !std::ranges::equal(earlier->tasks, header.tasks, {}, &Task::key, &Task::key)) {
    throw InputError(
        fmt::format("the session '{}' holds the tasks of another workload, {}; use another folder", folder,
                    earlier->workload.text));
  }
  return header;
}

Ending tune_tasks(RunContext& context) {
  const auto ending = [&] { return context.stopped() ? Ending::Stopped : Ending::BudgetSpent; };
  std::vector<std::unique_ptr<TaskTuner>> tuners;
  for (size_t task = 0; task < context.state().tasks().size(); ++task) {
    // Even the shortest budget buys one trial.
    if (task > 0 && !context.may_go_on()) return ending();
    tuners.push_back(std::make_unique<TaskTuner>(context, task));
    tuners.back()->measure_default();
  }
  while (context.may_go_on()) {
    std::vector<size_t> open;
    for (size_t task = 0; task < tuners.size(); ++task) {
      if (!tuners[task]->retired()) open.push_back(task);
    }
    if (open.empty()) return Ending::NothingLeft;
    tuners[pick_task(context.state(), open)]->run_round();
  }
  return ending();
}

}  // namespace

Session::Session(const SessionRequest& request)
    : wanted_(header_for(request)), log_(request.folder, wanted_) {}

Ending Session::tune(const TuneSettings& settings, Control& control, const RecordObserver& observer) {
  if (settings.trials.value_or(1) < 1) throw InputError("the number of trials must be at least 1");
  RunContext context(log_, wanted_.target, settings, control, observer,
                     std::exchange(opened_, std::nullopt).value_or(Stopwatch()));
  try {
    return tune_tasks(context);
  } catch (const Interrupted&) {
    return Ending::Stopped;
  }
}

}  // namespace runnel
