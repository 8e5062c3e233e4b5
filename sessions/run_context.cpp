#include "sessions/run_context.h"

#include <algorithm>
#include <cmath>

#include "engine/cost/trainer_process.h"

namespace runnel {

RunContext::RunContext(LogWriter& log, const Target& device, const WorkerLinks& workers,
                       const TuneSettings& settings, Control& control, RecordObserver observer,
                       const Stopwatch& started)
    : log_(log),
      settings_(settings),
      control_(control),
      observer_(std::move(observer)),
      started_(started),
      earlier_s_(log.state().elapsed_s()),
      earlier_trials_(log.state().trials().size()),
      builder_(settings.build_timeout_s.value_or(kDefaultBuildTimeoutS)),
      model_(settings.cost_model, settings.seed, settings.model_parts),
      runner_(
          device, [&control] { return control.stopped(); }, workers,
          [this](const std::string& text) { record(Notice{elapsed_s(), text}); }) {
  if (!settings.weights.empty()) model_.set_pretrained(load_ensemble(settings.weights));
}

void RunContext::record(const Record& record) {
  log_.append(record);
  if (observer_) observer_(record);
}

void RunContext::refit() {
  constexpr double kFewestSecondsForLoading = 4;
  if (trainer_has_failed_ || (model_.must_load_to_train() && seconds_left() <= kFewestSecondsForLoading))
    return;
  try {
    model_.refit(deadline());
  } catch (const TrainerFailure& failure) {
    trainer_has_failed_ = true;
    record(Notice{elapsed_s(), std::string("tuning goes on without refits, since ") + failure.what()});
  }
}

std::function<bool()> RunContext::deadline() const {
  constexpr double kLongestS = 60;
  // An errand is done whatever is left of the budget.
  const double limit_s = settings_.errands.empty() ? std::min(seconds_left(), kLongestS) : kLongestS;
  return [this, limit_s, watch = Stopwatch()] { return stopped() || watch.seconds() >= limit_s; };
}

void RunContext::probe() {
  if (state().header().predict_only || state().header().target.is_gpu()) return;
  const DeviceLimits limits = runner_.probe(std::ranges::any_of(state().tasks(), &Task::cold_constants));
  if (limits.gflops > 0) record(Probe{elapsed_s(), limits.gflops, limits.memory_gb_s});
}

double RunContext::seconds_left() const { return settings_.time_budget().value_or(INFINITY) - run_s(); }

bool RunContext::may_go_on() {
  const Stopwatch pause;
  control_.wait_while_paused();
  paused_s_ += pause.seconds();
  const bool has_trials = !settings_.trials || trials_done() < static_cast<size_t>(*settings_.trials);
  return !control_.stopped() && has_trials && seconds_left() > reserved_s_;
}

}  // namespace runnel
