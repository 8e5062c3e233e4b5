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
  /// For a refit or a proposal that begins now. It is late after a minute, once the run is over, or if the
  /// user waits.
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

  /// Says what a request does. Until then none is served.
  void serve_with(std::function<void(const ManualRequest&)> server) { server_ = std::move(server); }
  /// Whether the work at hand should make room for a prompt request. Any thread may ask.
  bool user_waits() const { return !is_serving_promptly_ && control_.has_prompt_request(); }
  /// Serves the prompt requests. It may be called in the midst of a round, while no child process is at work.
  void give_way() { serve(true); }
  /// Serves all requests, between two rounds.
  void serve_requests() { serve(false); }
  /// The clock stands still meanwhile. False if the run is stopped.
  bool wait_for_request();

 private:
  void serve(bool only_prompt);
  double run_s() const { return started_.seconds() - paused_s_; }

  LogWriter& log_;
  const TuneSettings& first_settings_;
  TuneSettings settings_;  ///< With the extensions.
  int extensions_ = 0;
  const std::vector<SessionState>& sources_;
  Control& control_;
  RecordObserver observer_;
  Stopwatch started_;
  double paused_s_ = 0;
  double reserved_s_ = 0;
  bool trainer_has_failed_ = false;
  std::function<void(const ManualRequest&)> server_;
  bool is_serving_promptly_ = false;
  std::optional<Stopwatch> since_request_;
  double earlier_s_;
  size_t earlier_trials_;
  Builder builder_;
  CostModel model_;
  Runner runner_;
};

enum class Ending : uint8_t { BudgetSpent, NothingLeft, Stopped };

/// Times each task's default, deals rounds to the tasks until the run ends, and races each one's finalists.
Ending tune_tasks(TuningContext& context);

/// Runs the requests of the settings and those that arrive meanwhile, and no rounds of its own.
Ending run_requests(TuningContext& context);

}  // namespace runnel
