#include "sessions/run_context.h"

#include <limits>

namespace runnel {

RunContext::RunContext(LogWriter& log, const Target& device, const TuneSettings& settings, Control& control,
                       RecordObserver observer, const Stopwatch& started)
    : log_(log),
      settings_(settings),
      control_(control),
      observer_(std::move(observer)),
      started_(started),
      earlier_s_(log.state().elapsed_s()),
      earlier_trials_(log.state().trials().size()),
      model_(settings.cost_model, settings.seed),
      runner_(device, [&control] { return control.stopped(); }) {}

void RunContext::record(const Record& record) {
  log_.append(record);
  if (observer_) observer_(record);
}

size_t RunContext::trials_left() const {
  if (!settings_.trials) return std::numeric_limits<size_t>::max();
  return static_cast<size_t>(*settings_.trials) - (state().trials().size() - earlier_trials_);
}

bool RunContext::may_go_on() {
  const Stopwatch pause;
  control_.wait_while_paused();
  paused_s_ += pause.seconds();
  const std::optional<double> budget = settings_.time_budget();
  return !control_.stopped() && trials_left() > 0 && (!budget || run_s() < *budget);
}

}  // namespace runnel
