#include "sessions/exports/apply.h"

#include <fmt/format.h>

#include <ranges>

#include "engine/deploy/export_library.h"
#include "engine/io/npy.h"
#include "engine/support/front_end.h"
#include "sessions/exports/recheck.h"
#include "sessions/log/log.h"
#include "sessions/log/parts.h"
#include "sessions/log/renewal.h"
#include "sessions/log/resolution.h"
#include "sessions/tuning/transfer.h"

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

/// Turns a session's winners for one task into nests that may run.
class WinnerApplier {
 public:
  WinnerApplier(const SessionState& session, const Task& task, const Target& target, const SearchSpace& space)
      : session_(session),
        task_(task),
        target_(target),
        space_(space),
        winners_(winners_for(session, task, space)),
        is_own_(session.tasks()[winners_.source].key == task.key),
        failures_(is_own_ ? failures_in(session, winners_.source) : Failures{}),
        why_unchecked_(winners_.why_adapted.empty() ? "" : why_cannot_check(target)) {}

  AppliedSchedule run() const {
    const TaskProgress& progress = session_.progress(winners_.source);
    const Trial* best = session_.best_trial(winners_.source);
    if (best == nullptr) {
      return default_because(space_, progress.trials.empty() ? "the session has no measured trial of it"
                                                             : "every trial of it in the session failed");
    }
    AppliedSchedule applied = apply(*best);
    if (!applied.why_default.empty()) return applied;
    if (task_.has_range()) apply_parts(applied);
    const bool is_default = progress.best == progress.default_trial ||
                            (!is_own_ && winners_.schedules.at(best->id) == space_.default_schedule());
    const bool gains =
        !is_default && progress.best_ms.value() < (1 - kMinGain) * progress.default_ms.value_or(HUGE_VAL);
    if (progress.trials.size() > 1) applied.tuning = Tuning::NoGain;
    if (gains || !applied.other_parts.empty()) applied.tuning = Tuning::Improved;
    return applied;
  }

 private:
  /// While today's rules make a sketch of the trial's name, that one serves, since it has their corrections.
  std::optional<LoopNest> stored_nest(const Trial& trial) const {
    if (!is_own_ || space_.sketch_named(trial.sketch) || schedule_of(trial, space_)) return {};
    const Resolution stored = resolve(session_, trial, space_);
    if (!stored.is_as_timed) return {};
    LoopNest nest = stored.space.concrete_nest(stored.schedule);
    if (!fault_in_check(nest, task_, target_, failures_).empty()) return {};
    return nest;
  }

  AppliedSchedule apply(const Trial& trial) const {
    if (std::optional<LoopNest> nest = stored_nest(trial))
      return {std::move(*nest), {}, "today's rules do not make its sketch, which runs as it was stored"};
    AppliedSchedule applied{space_.concrete_nest(winners_.schedules.at(trial.id)), {}, winners_.why_adapted};
    const bool failed_later = has_failed(trial, failures_);
    if (applied.why_adapted.empty() && !failed_later) return applied;
    // It is a legal schedule of today's rules, and the default would go just as unchecked.
    if (!why_unchecked_.empty() && !failed_later) {
      applied.why_adapted += "; " + why_unchecked_;
      return applied;
    }
    const std::string fault = fault_in_check(applied.nest, task_, target_, failures_);
    if (fault.empty()) return applied;
    const std::string cause = failed_later ? "its best schedule failed a later trial" : applied.why_adapted;
    return default_because(space_, cause + ", and " + fault);
  }

  /// Leaves `applied` as it is unless every part may run, and they all have the same packing.
  void apply_parts(AppliedSchedule& applied) const {
    const Task& source = session_.tasks()[winners_.source];
    if (source.computation.sizes() != task_.computation.sizes()) return;
    const RangeSplit split = session_.parts_of(winners_.source);
    std::map<int, LoopNest> nests;
    for (const auto& [id, from] : split.parts) {
      if (nests.contains(id)) continue;
      const Trial& trial = session_.trial_numbered(id);
      if (has_failed(trial, failures_)) return;
      AppliedSchedule part = id == split.whole ? applied : apply(trial);
      if (!part.why_default.empty()) return;
      LoopNest& nest = nests[id] = std::move(part.nest);
      if (packing_of(nest) != packing_of(nests.at(split.parts.front().trial))) return;
      nest.runs_if = served_by(split, source, id);
    }
    applied.nest = std::move(nests.extract(nests.begin()).mapped());
    std::ranges::move(nests | std::views::values, std::back_inserter(applied.other_parts));
  }

  const SessionState& session_;
  const Task& task_;
  const Target& target_;
  const SearchSpace& space_;
  Winners winners_;
  bool is_own_;
  Failures failures_;
  std::string why_unchecked_;
};

/// `is_its_model` says that the task is part of the session's workload, even if the session lacks it.
AppliedSchedule apply_schedule(const Task& task, const Target& target, const SessionState* session,
                               bool is_its_model) {
  const auto fall_back = [&](std::string reason) {
    return default_because(SearchSpace(task.computation, target, task.cold_constants), std::move(reason));
  };
  if (std::string reason = why_session_is_unfit(session, target); !reason.empty()) return fall_back(reason);
  const std::optional<size_t> position = session->header().task_with(task.key);
  if (!position && !is_its_model) return fall_back("the session has no such task");
  // The knobs are named after the axes of the session's own copy of the computation.
  const Task& named = position ? session->tasks()[*position] : task;
  const SearchSpace space(named.computation, target, task.cold_constants);
  return WinnerApplier(*session, task, target, space).run();
}

/// Puts another schedule in the place of a default that has failed in one of the sessions.
void avoid_failed_default(const Task& task, const Target& target,
                          const std::vector<const SessionState*>& sessions, AppliedSchedule& applied) {
  Failures failures;
  for (const SessionState* session : sessions) {
    const std::optional<size_t> position = session->header().task_with(task.key);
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

std::vector<AppliedSchedule> apply_schedules(const std::vector<Task>& tasks, const Target& target,
                                             const SessionState* session,
                                             std::span<const SessionState> others, const Workload* workload) {
  const auto merit = [](const AppliedSchedule& schedule) {
    return std::pair(schedule.why_default.empty(), schedule.tuning == Tuning::Improved);
  };
  std::vector<const SessionState*> sessions;
  if (session != nullptr) sessions.push_back(session);
  for (const SessionState& other : others) sessions.push_back(&other);
  std::set<const SessionState*> of_this_model;
  for (const SessionState* each : sessions) {
    if (workload != nullptr && is_session_of(each->header(), *workload, tasks)) of_this_model.insert(each);
  }
  std::vector<AppliedSchedule> applied;
  applied.reserve(tasks.size());
  for (const Task& task : tasks) {
    AppliedSchedule& chosen =
        applied.emplace_back(apply_schedule(task, target, session, of_this_model.contains(session)));
    for (const SessionState& other : others) {
      if (chosen.tuning == Tuning::Improved) break;
      AppliedSchedule offer = apply_schedule(task, target, &other, of_this_model.contains(&other));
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
    throw InputError(worded({.command_line = "--strict", .window = "Strict"}) +
                     " allows no default schedule\n\n" + notes.substr(0, notes.size() - 1));
  return notes;
}

LibraryReport export_session_library(const SessionState& session, const LibraryRequest& request) {
  const SessionHeader& header = session.header();
  Workload workload = request.workload.empty() ? workload_of(header) : Workload{request.workload};
  workload.precision = request.precision;
  for (const auto& [name, size] : parse_dimensions(request.dimensions)) workload.dimensions[name] = size;
  GivenInputs given = read_given_inputs(request.constants);
  workload.follow(header.workload, given);
  const Partition partition = load_workload(workload, header.target, given);
  const std::vector<AppliedSchedule> schedules =
      apply_schedules(partition.tasks, header.target, &session,
                      read_other_sessions(request.other_sessions, header.target), &workload);
  LibraryReport report{schedules_json(partition.tasks, schedules),
                       untuned_text(partition.tasks, schedules, request.strict),
                       seeded_weights_warning(partition.graph)};
  if (const std::string notice = choice_notice(workload, partition.graph, header.target); !notice.empty())
    report.warning += (report.warning.empty() ? "" : "\n") + notice;
  export_library(partition, schedules, header.target, request.name, request.folder);
  report.kernels.update(accuracy_json(partition.graph));
  report.kernels["seeded_constants"] = partition.graph.seeded_constants();
  return report;
}

}  // namespace runnel
