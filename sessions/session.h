#pragma once

#include "sessions/run_context.h"

namespace runnel {

enum class Ending : uint8_t { BudgetSpent, NothingLeft, Stopped };

/// A session that is open for tuning. The CLI and the GUI both drive this class.
class Session {
 public:
  /// Starts the session, or resumes it if its folder has one. Throws `InputError` for a bad workload or
  /// target, or if the folder holds another workload's or device's session; nothing is written then.
  explicit Session(const SessionRequest& request);

  const SessionState& state() const { return log_.state(); }

  /// Tunes until a budget is spent or `control` stops it. The first run's clock starts with the constructor.
  Ending tune(const TuneSettings& settings, Control& control, const RecordObserver& observer = {});

 private:
  std::optional<Stopwatch> opened_{Stopwatch()};
  SessionHeader wanted_;  ///< As the log's header, but with the GPU that this run uses.
  LogWriter log_;
};

}  // namespace runnel
