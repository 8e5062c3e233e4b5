#include "sessions/exports/recheck.h"

#include <fmt/format.h>

#include <ranges>

#include "engine/measure/builder.h"
#include "engine/support/error.h"
#include "engine/support/text.h"
#include "sessions/tuning/task_bench.h"

namespace runnel {

Failures failures_in(const SessionState& session, size_t task) {
  std::map<std::pair<std::string, std::map<std::string, int64_t>>, const Trial*> failed;
  for (const size_t position : session.progress(task).trials) {
    const Trial& trial = session.trials()[position];
    if (trial.result.status == TrialStatus::Rejected) continue;
    if (!trial.figure_ms()) {
      failed[{trial.sketch, trial.knobs}] = &trial;
    } else if (!failed.empty()) {
      failed.erase({trial.sketch, trial.knobs});
    }
  }
  Failures failures;
  std::ranges::copy(failed | std::views::values, std::back_inserter(failures));
  return failures;
}

bool has_failed(const Trial& trial, const Failures& failures) {
  return std::ranges::any_of(failures, [&](const Trial* failure) {
    return failure->sketch == trial.sketch && failure->knobs == trial.knobs;
  });
}

std::string why_cannot_check(const Target& target) {
  const std::string instead = why_unlike(probe_machine(target.kind != DeviceKind::Cpu), target);
  return instead.empty() ? "" : "this machine cannot check it, since it has " + instead;
}

std::string fault_in_check(const LoopNest& nest, const Task& task, const Target& target,
                           const Failures& failures) {
  if (std::string reason = why_cannot_check(target); !reason.empty()) return reason;
  const Build build = build_all({nest}, target).front();
  if (!build.image) return "it does not compile: " + build.error;
  const SessionHeader header{{}, target, {task}};
  Runner runner(target, [] { return false; });
  TaskBench bench(header, task, runner);
  for (const Trial* failure : failures) bench.check_also_where_it_failed(failure->result);
  Measurement result;
  bench.measure_each(
      std::array{&*build.image}, [](size_t) { return TimingSettings{.repeat = 1}; },
      [&](size_t, Measurement found) { result = std::move(found); });
  return result.status == TrialStatus::Ok ? "" : "it failed its check: " + result.message;
}

std::optional<Schedule> stand_in_for_default(const SearchSpace& space, const Task& task, const Target& target,
                                             const Failures& failures) {
  const auto name_of = [&](const Schedule& schedule) { return space[schedule.sketch].sketch().name; };
  const Schedule usual = space.default_schedule();
  const auto failure = std::ranges::find_if(failures, [&](const Trial* trial) {
    return trial->origin == "default" || space.find(trial->sketch, trial->knobs) == usual;
  });
  if (failure == failures.end()) return {};

  std::vector<Schedule> candidates = space.stand_ins();
  candidates.insert(candidates.begin(), usual);
  std::ranges::stable_partition(candidates, [&](const Schedule& schedule) {
    return std::ranges::count(failures, name_of(schedule), &Trial::sketch) == 0;
  });
  std::string faults;
  for (const Schedule& candidate : candidates) {
    const std::string fault = fault_in_check(space.concrete_nest(candidate), task, target, failures);
    if (fault.empty()) return candidate;
    faults += fmt::format("\n{}: {}", name_of(candidate), fault);
  }
  const Measurement& result = (*failure)->result;
  throw SystemError(
      fmt::format("no schedule of {} has passed its check. Its default failed with {}: {}\n\nNo sketch can "
                  "take its place "
                  "here. Resume the session to look for a schedule that passes.{}",
                  task.name, status_name(result.status), printable(result.message), faults));
}

}  // namespace runnel
