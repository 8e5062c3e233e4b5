#include <fmt/format.h>

#include <algorithm>

#include "engine/support/parallel.h"
#include "engine/support/usable_cores.h"
#include "sessions/tuning/confirmation.h"
#include "sessions/tuning/task_scheduler.h"
#include "sessions/tuning/task_tuner.h"
#include "sessions/tuning/transfer.h"
#include "sessions/tuning/tuning_context.h"

namespace runnel {
namespace {

/// By the position of the task.
using Tuners = std::map<size_t, std::unique_ptr<TaskTuner>>;

TaskTuner& tuner_for(TuningContext& context, Tuners& tuners, size_t task) {
  std::unique_ptr<TaskTuner>& tuner = tuners[task];
  if (!tuner) tuner = std::make_unique<TaskTuner>(context, task);
  return *tuner;
}

void steer(TuningContext& context, size_t task, const ManualRequest& request) {
  const SessionState& state = context.state();
  const TaskProgress& progress = state.progress(task);
  const int pinned = progress.is_pinned ? state.best_trial(task)->id : 0;
  const Steering steering{request.task, context.elapsed_s(), request.pins.value_or(pinned),
                          request.leaves_out.value_or(progress.is_left_out)};
  state.check(steering);
  context.record(steering);
}

void serve_with(TuningContext& context, Tuners& tuners) {
  context.serve_with([&](const ManualRequest& request) {
    const size_t task = context.state().task_named(request.task);
    if (request.steers()) steer(context, task, request);
    if (!request.steers() || request.rounds > 0) tuner_for(context, tuners, task).run_request(request);
  });
}

/// Of a time budget.
constexpr double kMaxFinalsShare = 0.05;
/// A run without a budget ends once so many trials in a row have together gained less than `kMinGain`.
constexpr size_t kMinPatience = 160;
constexpr size_t kPatienceForEachTask = 16;

double weighted_ms(const SessionState& state, size_t task) {
  return state.tasks()[task].count * state.progress(task).latest_ms.value_or(0);
}

/// Adds a tuner for each core, since a task's default schedule keeps only one of them busy.
void add_tuners(TuningContext& context, Tuners& tuners) {
  std::vector<TaskTuner*> added;
  for (const size_t task : context.state().current_tasks()) {
    if (!tuners.contains(task) && std::ssize(added) < usable_threads())
      added.push_back(&tuner_for(context, tuners, task));
  }
  for_each_on_all_cores(added.size(), [&](size_t at) { added[at]->build_default(); });
}

std::optional<size_t> patience_of(const TuneSettings& settings, size_t tasks) {
  if (settings.session_early_stop || settings.has_budget()) return settings.session_early_stop;
  return std::max(kMinPatience, kPatienceForEachTask * tasks);
}

/// What a run that ends by itself has left undone.
std::string room_text(const SessionState& state, const Tuners& tuners, size_t trials, double gained_ms) {
  const double total_ms = state.total_ms(&TaskProgress::best_ms).value_or(INFINITY);
  std::string text = fmt::format("The last {} trials gained {:.1f}%.", trials, 100 * gained_ms / total_ms);
  if (state.header().predict_only || std::isinf(total_ms)) return text;
  double room_ms = 0;
  for (const size_t task : state.current_tasks()) {
    const double least_ms = tuners.at(task)->roofline_ms();
    if (least_ms == 0) return text;
    room_ms += state.tasks()[task].count * std::max(state.progress(task).best_ms.value() - least_ms, 0.0);
  }
  return text + fmt::format(" Kernels at their rooflines would save another {:.0f}% of the time.",
                            100 * room_ms / total_ms);
}

Ending deal_rounds(TuningContext& context, Tuners& tuners) {
  const SessionState& state = context.state();
  const std::optional<size_t> patience = patience_of(context.settings(), tuners.size());
  size_t trials_at_last_gain = context.trials_done();
  double gained_ms = 0;
  while (context.may_go_on()) {
    context.serve_requests();
    std::vector<OpenTask> open;
    bool all_had_a_round = true;
    for (const size_t task : state.current_tasks()) {
      if (tuners.at(task)->retired()) continue;
      open.push_back({task, tuners.at(task)->roofline_ms()});
      all_had_a_round &= !state.progress(task).gains.empty();
    }
    const bool settled =
        patience && all_had_a_round && context.trials_done() - trials_at_last_gain >= *patience;
    if (settled)
      context.record(
          Notice{context.elapsed_s(),
                 room_text(state, tuners, context.trials_done() - trials_at_last_gain, gained_ms)});
    if (open.empty() || settled) return Ending::NothingLeft;

    const size_t task = pick_task(state, open);
    const std::vector<double>& gains = state.progress(task).gains;
    const size_t rounds = gains.size();
    tuners.at(task)->run_round();
    if (gains.size() > rounds) gained_ms += gains.back() * weighted_ms(state, task);
    if (gained_ms >= kMinGain * state.total_ms(&TaskProgress::latest_ms).value_or(INFINITY)) {
      gained_ms = 0;
      trials_at_last_gain = context.trials_done();
    }
  }
  return Ending::BudgetSpent;
}

/// The costliest tasks go first, in case the time runs out.
void run_finals(TuningContext& context, const Tuners& tuners, double spared_s) {
  std::vector<size_t> order = context.state().current_tasks();
  std::ranges::stable_sort(order, std::greater{},
                           [&](size_t task) { return weighted_ms(context.state(), task); });
  for (const size_t task : order) {
    context.give_way();
    if (context.seconds_left() > spared_s) tuners.at(task)->run_final();
  }
}

void confirm(TuningContext& context, const Tuners& tuners, LineUp began) {
  const SessionState& state = context.state();
  std::vector<std::optional<int>> runners_up(state.tasks().size());
  for (const auto& [task, tuner] : tuners) {
    if (state.progress(task).is_pinned) {
      began[task] = state.best_trial(task)->id;
    } else {
      runners_up[task] = tuner->runner_up();
    }
  }
  confirm_on_whole_model(context, began, runners_up);
}

}  // namespace

Ending tune_tasks(TuningContext& context) {
  const SessionState& state = context.state();
  const auto unless_stopped = [&](Ending ending) { return context.stopped() ? Ending::Stopped : ending; };
  for (const SessionState& source : context.sources())
    seed_model(context.model(), source, state.header().target);
  Tuners tuners;
  serve_with(context, tuners);
  LineUp began(state.tasks().size());
  double finals_s = 0;
  for (const size_t task : state.current_tasks()) {
    // Even the shortest budget buys one trial.
    if (!tuners.empty() && !context.may_go_on()) return unless_stopped(Ending::BudgetSpent);
    context.give_way();
    if (!tuners.contains(task)) add_tuners(context, tuners);
    tuners.at(task)->measure_default();
    if (const Trial* best = state.best_trial(task)) began[task] = best->id;
    if (!state.header().predict_only) finals_s += final_race_s(state.tasks()[task], state.progress(task));
  }
  const double confirming_s = seconds_to_confirm(context);
  context.reserve(std::min(finals_s, kMaxFinalsShare * context.settings().seconds.value_or(0)) +
                  confirming_s);
  if (context.may_go_on()) context.probe();
  for (;;) {
    const Ending ending = deal_rounds(context, tuners);
    if (context.settings().final_races) run_finals(context, tuners, confirming_s);
    if (confirming_s > 0 && !context.stopped()) confirm(context, tuners, began);
    // The user may have extended the budget during those races.
    if (ending != Ending::BudgetSpent || !context.may_go_on()) return unless_stopped(ending);
  }
}

Ending run_requests(TuningContext& context) {
  Tuners tuners;
  serve_with(context, tuners);
  context.serve_requests();
  while (context.settings().stands_by && context.wait_for_request()) context.serve_requests();
  return context.stopped() ? Ending::Stopped : Ending::BudgetSpent;
}

}  // namespace runnel
