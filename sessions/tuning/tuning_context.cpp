#include "sessions/tuning/tuning_context.h"

#include <algorithm>
#include <cmath>

#include "engine/cost/trainer.h"
#include "sessions/log/session_model.h"
#include "sessions/tuning/remembered_limits.h"

namespace runnel {

TuningContext::TuningContext(LogWriter& log, const Target& device, const WorkerLinks& workers,
                             const TuneSettings& settings, const WarmStart& warm_start, Control& control,
                             RecordObserver observer, const Stopwatch& started)
    : log_(log),
      settings_(settings),
      sources_(warm_start.sessions),
      control_(control),
      observer_(std::move(observer)),
      started_(started),
      earlier_s_(log.state().elapsed_s()),
      earlier_trials_(log.state().trials().size()),
      builder_(settings.build_timeout_s.value_or(kDefaultBuildTimeoutS)),
      model_(settings.cost_model_kind(), settings.seed,
             {settings.uses("prior"), settings.uses("pretraining"), settings.uses("refits")}),
      runner_(
          device, [&control] { return control.stopped(); }, workers,
          [this](const std::string& text) { record(Notice{elapsed_s(), text}); }) {
  if (!settings.manual_requests.empty()) {
    model_ = read_session_model(log_.folder(), state().model()).model;
    return;
  }
  model_.set_pretrained(warm_start.networks);
  const bool has_networks = settings.cost_model_kind() != CostModelKind::Analytic && settings.uses("prior") &&
                            settings.uses("pretraining");
  const std::string networks = !has_networks ? "none" : warm_start.networks.empty() ? "shipped" : "own";
  if (networks == "own") save_own_networks(log_.folder(), warm_start.networks);
  if (networks == "own" || networks != state().model().networks) record(ModelChange{earlier_s_, networks});
}

void TuningContext::record(const Record& record) {
  log_.append(record);
  announce(record);
}

void TuningContext::announce(const Record& record) const {
  if (observer_) observer_(record);
}

void TuningContext::refit() {
  constexpr double kMinSecondsForLoading = 4;
  // A manual request sees one task's timings, and would forget what the model knows of the others.
  if (!settings_.manual_requests.empty()) return;
  if (trainer_has_failed_ || (model_.must_load_to_train() && seconds_left() <= kMinSecondsForLoading)) return;
  try {
    if (!model_.refit(deadline()) || state().model().networks == "none") return;
    save_residual(log_.folder(), model_.residual());
    record(ModelChange{elapsed_s(), state().model().networks, true});
  } catch (const TrainerFailure& failure) {
    trainer_has_failed_ = true;
    const bool is_shipped = state().model().networks == "shipped" && !state().model().refitted;
    const std::string model = is_shipped ? ", with the shipped cost model: " : ": ";
    record(Notice{elapsed_s(), "tuning goes on without refits" + model + failure.what()});
  }
}

std::function<bool()> TuningContext::deadline() const {
  constexpr double kMaxSeconds = 60;
  // A manual request is done whatever is left of the budget.
  const double limit_s =
      settings_.manual_requests.empty() ? std::min(seconds_left(), kMaxSeconds) : kMaxSeconds;
  return [this, limit_s, watch = Stopwatch()] { return stopped() || watch.seconds() >= limit_s; };
}

void TuningContext::probe() {
  if (state().header().predict_only) return;
  const DeviceLimits limits = runner_.probe(std::ranges::any_of(state().tasks(), &Task::cold_constants));
  if (!(limits.gflops > 0)) return;
  const bool is_local = settings_.workers.empty();
  record(Probe::of(elapsed_s(), is_local ? remember_limits(state().header().target, limits) : limits));
}

double TuningContext::seconds_left() const { return settings_.seconds.value_or(INFINITY) - run_s(); }

bool TuningContext::may_go_on() {
  const Stopwatch pause;
  control_.wait_while_paused();
  paused_s_ += pause.seconds();
  const bool has_trials = !settings_.trials || trials_done() < static_cast<size_t>(*settings_.trials);
  return !control_.stopped() && has_trials && seconds_left() > reserved_s_;
}

}  // namespace runnel
