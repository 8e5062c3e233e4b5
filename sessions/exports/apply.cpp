#include "sessions/exports/apply.h"

#include <fmt/format.h>

#include <ranges>

#include "engine/deploy/export_library.h"
#include "engine/io/npy.h"
#include "sessions/exports/recheck.h"
#include "sessions/log/log.h"
#include "sessions/log/parts.h"
#include "sessions/log/resolution.h"

namespace runnel {
namespace {

std::string why_session_is_unfit(const SessionState* session, const Target& target) {
  if (session == nullptr) return "no session is given";
  if (session->header().predict_only)
    return "the session holds predictions, which were never checked or timed";
  const std::string tuned_on = session->header().target.description();
  return tuned_on == target.description() ? "" : "the session was tuned on another device, " + tuned_on;
}

AppliedSchedule default_because(const SearchSpace& space, std::string reason) {
  return {space.concrete_nest(space.default_schedule()), std::move(reason)};
}

/// Leaves `applied` as it is unless every part still has the loops that were timed, the same packing, and no
/// failure since.
void apply_parts(const SessionState& session, size_t task, const SearchSpace& space, const Failures& failures,
                 AppliedSchedule& applied) {
  const RangeSplit split = session.parts_of(task);
  std::map<int, LoopNest> nests;
  for (const RangeSplit::Part& part : split.parts) {
    const Trial& trial = session.trial_numbered(part.trial);
    const std::optional<Schedule> schedule = resolve(trial, space).proven();
    if (!schedule || has_failed(trial, failures)) return;
    LoopNest& nest = nests[part.trial] = space.concrete_nest(*schedule);
    if (packing_of(nest) != packing_of(nests.at(split.parts.front().trial))) return;
    nest.runs_if = served_by(split, session.tasks()[task], part.trial);
  }
  applied.nest = std::move(nests.extract(nests.begin()).mapped());
  std::ranges::move(nests | std::views::values, std::back_inserter(applied.other_parts));
}

AppliedSchedule apply_schedule(const Task& task, const Target& target, const SessionState* session) {
  const auto fall_back = [&](std::string reason) {
    return default_because(SearchSpace(task.computation, target, task.cold_constants), std::move(reason));
  };
  if (std::string reason = why_session_is_unfit(session, target); !reason.empty()) return fall_back(reason);
  const std::optional<size_t> position = stored_task_for(task, session->header());
  if (!position) {
    return fall_back(session->header().workload.graph_revision == kGraphRevision
                         ? "the session has no such task"
                         : "the session has no such task among the kernels that its release drew");
  }
  const Trial* best = session->best_trial(*position);
  if (best == nullptr) {
    return fall_back(session->progress(*position).trials.empty() ? "the session has no measured trial of it"
                                                                 : "every trial of it in the session failed");
  }

  // The knobs are named after the axes of the session's own copy of the computation.
  const Task& stored = session->tasks()[*position];
  const bool is_corrected = stored.key != task.key;
  const SearchSpace space((is_corrected ? task : stored).computation, target, task.cold_constants);
  AppliedSchedule applied = apply_trial(*best, task, space, target);
  const Failures failures = failures_in(*session, *position);
  if (applied.why_default.empty() && has_failed(*best, failures)) {
    const std::string fault = fault_in_check(applied.nest, task, target, failures);
    if (!fault.empty()) return fall_back("its best schedule failed a later trial, and " + fault);
  }
  if (task.has_range() && applied.why_default.empty())
    apply_parts(*session, *position, space, failures, applied);
  if (is_corrected && applied.why_default.empty() && applied.why_adapted.empty()) {
    applied.why_adapted = "this release corrects the kernel's arithmetic";
  }
  const TaskProgress& progress = session->progress(*position);
  const bool gains = progress.best != progress.default_trial &&
                     progress.best_ms.value() < (1 - kMinGain) * progress.default_ms.value_or(HUGE_VAL);
  applied.tuning = gains || !applied.other_parts.empty() ? Tuning::Improved
                   : progress.trials.size() > 1          ? Tuning::NoGain
                                                         : Tuning::DefaultOnly;
  return applied;
}

/// Puts another schedule in the place of a default that has failed in one of the sessions.
void avoid_failed_default(const Task& task, const Target& target,
                          const std::vector<const SessionState*>& sessions, AppliedSchedule& applied) {
  Failures failures;
  for (const SessionState* session : sessions) {
    const std::optional<size_t> position = stored_task_for(task, session->header());
    if (position && session->header().target.kind == target.kind)
      std::ranges::copy(failures_in(*session, *position), std::back_inserter(failures));
  }
  if (failures.empty()) return;
  const SearchSpace space(task.computation, target, task.cold_constants);
  const std::optional<Schedule> stand_in = stand_in_for_default(space, task, target, failures);
  if (!stand_in) return;
  applied.nest = space.concrete_nest(*stand_in);
  applied.why_default += fmt::format("; it takes the sketch '{}', which has passed a check on this machine",
                                     space[stand_in->sketch].sketch().name);
}

}  // namespace

AppliedSchedule apply_trial(const Trial& trial, const Task& task, const SearchSpace& space,
                            const Target& target) {
  const Resolution stored = resolve(trial, space);
  if (!stored.schedule) return default_because(space, "its best schedule is retired: " + stored.reason);
  AppliedSchedule applied{space.concrete_nest(*stored.schedule), {}, stored.reason};
  const std::string fault = stored.is_unproven ? fault_in_check(applied.nest, task, target) : "";
  if (fault.empty()) return applied;
  return default_because(space, stored.reason + "; the nearest schedule was left out, as " + fault);
}

std::vector<AppliedSchedule> apply_schedules(const std::vector<Task>& tasks, const Target& target,
                                             const SessionState* session,
                                             std::span<const SessionState> others) {
  const auto merit = [](const AppliedSchedule& schedule) {
    return std::pair(schedule.why_default.empty(), schedule.tuning == Tuning::Improved);
  };
  std::vector<const SessionState*> sessions;
  if (session != nullptr) sessions.push_back(session);
  for (const SessionState& other : others) sessions.push_back(&other);
  std::vector<AppliedSchedule> applied;
  applied.reserve(tasks.size());
  for (const Task& task : tasks) {
    AppliedSchedule& chosen = applied.emplace_back(apply_schedule(task, target, session));
    for (const SessionState& other : others) {
      if (chosen.tuning == Tuning::Improved) break;
      AppliedSchedule offer = apply_schedule(task, target, &other);
      if (merit(offer) > merit(chosen)) chosen = std::move(offer);
    }
    if (!chosen.why_default.empty()) avoid_failed_default(task, target, sessions, chosen);
  }
  return applied;
}

std::vector<SessionState> read_other_sessions(std::span<const std::string> folders, const Target& target) {
  std::vector<SessionState> sessions;
  for (const std::string& folder : folders) {
    const std::string fault = why_session_is_unfit(&sessions.emplace_back(read_session(folder)), target);
    if (!fault.empty()) throw InputError(fmt::format("'{}' has no schedule to offer: {}", folder, fault));
  }
  return sessions;
}

std::string untuned_text(const std::vector<Task>& tasks, const std::vector<AppliedSchedule>& schedules,
                         bool strict) {
  std::string notes;
  for (size_t t = 0; t < tasks.size(); ++t) {
    if (!schedules[t].why_default.empty())
      notes += fmt::format("{} is not tuned: {}\n", tasks[t].name, schedules[t].why_default);
  }
  if (strict && !notes.empty())
    throw InputError("--strict allows no default schedule\n\n" + notes.substr(0, notes.size() - 1));
  return notes;
}

LibraryReport export_session_library(const SessionState& session, const LibraryRequest& request) {
  const SessionHeader& header = session.header();
  Workload workload = request.workload.empty() ? workload_of(header) : Workload{request.workload};
  workload.precision = request.precision;
  workload.follow(header.workload);
  for (const auto& [name, size] : parse_dimensions(request.dimensions)) workload.dimensions[name] = size;
  GivenInputs given = read_given_inputs(request.constants);
  given.fall_back_on(header.workload.dimensions);
  const Partition partition = load_workload(workload, header.target, given);
  const std::vector<AppliedSchedule> schedules = apply_schedules(
      partition.tasks, header.target, &session, read_other_sessions(request.other_sessions, header.target));
  LibraryReport report{schedules_json(partition.tasks, schedules),
                       untuned_text(partition.tasks, schedules, request.strict),
                       seeded_weights_warning(partition.graph)};
  export_library(partition, schedules, header.target, request.name, request.folder);
  report.kernels["seeded_constants"] = partition.graph.seeded_constants();
  return report;
}

}  // namespace runnel
