#pragma once

#include "engine/measure/builder.h"
#include "engine/measure/runner.h"
#include "engine/support/stopwatch.h"
#include "sessions/log/log.h"
#include "sessions/tuning/control.h"
#include "sessions/tuning/settings.h"

namespace runnel {

/// Called on the session's thread with each record, once it is in the log, and with what is announced.
using RecordObserver = std::function<void(const Record&)>;

/// What all tasks share during one run of tuning: the log, the clock and budget, the model, the compilers and
/// the workers.
class TuningContext {
 public:
  TuningContext(LogWriter& log, const Target& device, const WorkerLinks& workers,
                const TuneSettings& settings, const WarmStart& warm_start, Control& control,
                RecordObserver observer, const Stopwatch& started);

  const SessionState& state() const { return log_.state(); }
  std::filesystem::path folder() const { return log_.folder(); }
  const TuneSettings& settings() const { return settings_; }
  /// The sessions that seed the model and the starting points.
  const std::vector<SessionState>& sources() const { return sources_; }
  CostModel& model() { return model_; }
  Builder& builder() { return builder_; }
  Runner& runner() { return runner_; }

  void record(const Record& record);
  /// To the observer alone, and not to the log.
  void announce(const Record& record) const;
  /// Trains the model, unless loading its library would overrun the budget. If the trainer fails, the run
  /// goes on without refits.
  void refit();
  /// For a refit or a proposal that begins now. It is late after a minute, or once the run is over.
  std::function<bool()> deadline() const;
  /// Measures the device's limits into the log, if it has any to measure.
  void probe();
  /// The session's tuning time so far, earlier runs included.
  double elapsed_s() const { return earlier_s_ + run_s(); }
  size_t trials_done() const { return state().trials().size() - earlier_trials_; }
  /// Infinite if time is no limit.
  double seconds_left() const;
  /// Ends the search this long before the time is up.
  void reserve(double seconds) { reserved_s_ = seconds; }
  /// Waits out a pause. False once the user stopped the run or a budget is spent.
  bool may_go_on();
  bool stopped() const { return control_.stopped(); }
  std::vector<ManualRequest> take_requests() { return control_.take_requests(); }

 private:
  double run_s() const { return started_.seconds() - paused_s_; }

  LogWriter& log_;
  const TuneSettings& settings_;
  const std::vector<SessionState>& sources_;
  Control& control_;
  RecordObserver observer_;
  Stopwatch started_;
  double paused_s_ = 0;
  double reserved_s_ = 0;
  bool trainer_has_failed_ = false;
  double earlier_s_;
  size_t earlier_trials_;
  Builder builder_;
  CostModel model_;
  Runner runner_;
};

enum class Ending : uint8_t { BudgetSpent, NothingLeft, Stopped };

/// Times each task's default, deals rounds to the tasks until the run ends, and races each one's finalists.
Ending tune_tasks(TuningContext& context);

/// Runs these requests and those that arrive meanwhile, and no rounds of its own.
Ending run_requests(TuningContext& context, const std::vector<ManualRequest>& requests);

}  // namespace runnel
