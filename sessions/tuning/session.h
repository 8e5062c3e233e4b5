#pragma once

#include "sessions/tuning/tuning_context.h"

namespace runnel {

/// What `Session` would tune. It makes the same checks, writes nothing and starts no worker. So if the
/// settings name workers, the target is a guess, and is not checked.
SessionHeader header_for(const SessionRequest& request, const TuneSettings& settings);

/// A line for each task that has trials and no right one among them; empty if there is none.
std::string failed_tasks_text(const SessionState& state);

/// A session that is open for tuning. The CLI and the GUI both drive this class.
class Session {
 public:
  /// Starts the session, or resumes it if its folder has one, with the tasks that its workload has today.
  /// Throws `InputError` for a bad workload or target, or if the folder holds another workload's or device's
  /// session; nothing is written then.
  explicit Session(const SessionRequest& request) : Session(request, TuneSettings{}) {}
  /// Also checks the settings of the run to come, and starts their workers, before anything is written. It
  /// throws `Interrupted` if `should_stop` says so while it waits for those, or while it judges a tolerance.
  Session(const SessionRequest& request, const TuneSettings& settings, const ShouldStop& should_stop = {});
  /// For tasks that come from no workload.
  Session(const std::filesystem::path& folder, SessionHeader header);

  const SessionState& state() const { return log_.state(); }

  /// For the user, if the session's tolerance no longer holds for its model.
  const std::string& opening_notice() const { return notice_; }

  /// Tunes until a budget is spent or `control` stops it. The first run's clock starts with the constructor.
  Ending tune(const TuneSettings& settings, Control& control, const RecordObserver& observer = {});

 private:
  std::optional<Stopwatch> opened_{Stopwatch()};
  WarmStart warm_start_{TuneSettings{}};
  WorkerLinks workers_;
  bool is_new_ = false;
  SessionHeader wanted_;  ///< As the log's header, but with the GPU that this run uses.
  LogWriter log_;
  std::string notice_;
};

}  // namespace runnel
