// What the window's Workbench and its steering do, for scripts.

#include <fmt/format.h>

#include "app/cli/commands.h"
#include "app/cli/output.h"
#include "app/cli/signals.h"
#include "sessions/analysis/knob_curves.h"
#include "sessions/analysis/timing.h"
#include "sessions/analysis/verdict.h"
#include "sessions/analysis/wording.h"
#include "sessions/tuning/session.h"

namespace runnel::cli {
namespace {

size_t task_to_steer(const SessionState& state, const std::string& name) {
  if (!name.empty()) return state.task_named(name);
  const std::vector<size_t> current = state.current_tasks();
  if (current.size() > 1)
    throw InputError(fmt::format("the session has {} tasks; name one with --task", current.size()));
  return current.front();
}

/// Gives the session as it is afterwards. Throws `Interrupted` at a signal.
SessionState state_after(const Options& options, const ManualRequest& request, const SessionState& before) {
  TuneSettings settings = serving(last_settings(before).value_or(TuneSettings{}), {request});
  settings.workers = options.tune.workers;
  Control& control = stop_on_signals();
  Session session({options.session}, settings, [&control] { return control.stopped(); });
  if (session.tune(settings, control) == Ending::Stopped) throw Interrupted();
  return session.state();
}

size_t knob_of(const Subject& subject, const std::string& name) {
  const std::optional<size_t> knob = subject.knob_named(name);
  if (!knob) throw InputError(fmt::format("'{}' has no knob '{}'", subject.sketch().name, name));
  return *knob;
}

/// The schedules that the flags of `try` ask for.
std::vector<NamedSchedule> schedules_to_try(const Options& options, const SessionState& state, size_t task) {
  const Trial* best = state.best_trial(task);
  if (best == nullptr)
    throw InputError(fmt::format("{} has no trial to start from; tune it first", state.tasks()[task].name));
  Subject subject = subject_of(
      state, *best, std::make_shared<const SessionModel>(read_session_model(options.session, state.model())));
  if (!options.schedule.empty())
    subject.schedule = parse_schedule(options.schedule, *subject.space, subject.schedule);
  const std::set<std::string> locked(options.locked.begin(), options.locked.end());
  for (const std::string& name : locked) knob_of(subject, name);
  if (options.descends && knobs_in_range(subject.knobs(), subject.schedule.knobs))
    subject.schedule.knobs = descend_from(subject, locked).end;
  if (const Verdict verdict = verdict_on(subject); !verdict.problems.empty())
    throw InputError("the schedule is not legal: " + verdict.problems.front());
  if (options.swept.empty()) return {subject.named()};
  return sweep_of(subject, knob_curves(subject, locked)[knob_of(subject, options.swept)]);
}

}  // namespace

int try_command(const Options& options) {
  const SessionState before = open_session(options.session);
  const size_t task = task_to_steer(before, options.task);
  const ManualRequest request{.task = before.tasks()[task].name,
                              .schedules = schedules_to_try(options, before, task),
                              .is_sweep = !options.swept.empty()};
  const SessionState state = state_after(options, request, before);
  Json json{{"task", request.task}, {"best_trial", state.best_trial(task)->id}, {"trials", Json::array()}};
  std::vector<std::vector<std::string>> rows{{"schedule", "trial", "estimate", "result"}};
  for (size_t position = before.trials().size(); position < state.trials().size(); ++position) {
    const Trial& trial = state.trials()[position];
    if (trial.origin != kManualOrigin) continue;
    const std::optional<Timing> timing = timing_of(state, position);
    Json& entry = json["trials"].emplace_back(Json{{"id", trial.id},
                                                   {"sketch", trial.sketch},
                                                   {"knobs", trial.knobs},
                                                   {"status", status_name(trial.result.status)},
                                                   {"predicted_ms", trial.predicted_ms}});
    if (timing && !timing->is_predicted)
      entry.update({{"latency_ms", timing->ms}, {"disturbed", timing->is_disturbed}});
    if (timing && timing->interval) entry["interval_ms"] = interval_json(timing->interval);
    rows.push_back({schedule_text({trial.sketch, trial.knobs}), std::to_string(trial.id),
                    time_text(trial.predicted_ms), outcome_text(state, position)});
  }
  if (options.json) {
    print_json(json);
  } else {
    print_table(rows);
    fmt::print("The task's best is trial {}: {}\n", state.best_trial(task)->id,
               outcome_text(state, state.progress(task).best.value()));
  }
  return 0;
}

int steer_command(const Options& options) {
  const SessionState before = open_session(options.session);
  const size_t task = task_to_steer(before, options.task);
  ManualRequest request = options.steering;
  request.task = before.tasks()[task].name;
  if (!request.steers() && request.rounds == 0)
    throw InputError("give one of --pin, --unpin, --leave-out, --take-in and --rounds");
  const SessionState state = state_after(options, request, before);
  if (options.json) {
    print_json(summary_json(state, {task}));
  } else {
    print_summary(state, {task});
  }
  return 0;
}

}  // namespace runnel::cli
