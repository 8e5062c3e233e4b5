#include "tests/bench/retime.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "engine/measure/builder.h"
#include "sessions/exports/apply.h"
#include "sessions/log/log.h"
#include "sessions/tuning/task_bench.h"

namespace runnel::bench {

int retime_best(const std::vector<std::string>& folders) {
  std::vector<SessionState> states;
  std::vector<LoopNest> nests;
  for (const std::string& folder : folders) {
    const SessionState& state = states.emplace_back(read_session(folder));
    if (!state.total_ms(&TaskProgress::best_ms) || state.header().predict_only ||
        state.header().target.description() != states.front().header().target.description()) {
      throw InputError(fmt::format("'{}' has a task without a timing on the first session's device", folder));
    }
    for (AppliedSchedule& best : apply_schedules(state.tasks(), state.header().target, &state)) {
      nests.push_back(std::move(best.nest));
    }
  }
  const Target& target = states.front().header().target;
  const std::vector<Build> builds = build_all(nests, target);
  auto build = builds.begin();
  Runner runner(target, [] { return false; });
  std::vector<double> sums;
  for (const SessionState& state : states) {
    double& sum = sums.emplace_back();
    for (const Task& task : state.tasks()) {
      RunnerTask runner_task = runner_task_for(state.header(), task);
      const Measurement result = runner.measure(runner_task, {&(build++)->image.value()}, {}).front();
      if (result.status != TrialStatus::Ok) throw SystemError(task.name + " failed: " + result.message);
      sum += task.count * result.latency_ms().value();
    }
  }
  fmt::print("[{}]\n", fmt::join(sums, ", "));
  return 0;
}

}  // namespace runnel::bench
