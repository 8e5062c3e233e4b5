#pragma once

#include <thread>

#include "sessions/tuning/session.h"

namespace runnel {

/// Opens a session, and perhaps tunes it, on a thread of its own. Only values come back.
class BackgroundSession {
 public:
  /// The session as it was found or started. Comes first, unless opening fails.
  struct Opened {
    SessionState state;
    bool follows = false;  ///< Another process is tuning it, and its records are passed on.
  };
  /// Comes last.
  struct Finished {
    Ending ending = Ending::Stopped;
    std::string error{};  ///< Empty unless the run failed.
  };
  using Event = std::variant<Opened, Record, Finished>;

  /// Without `settings` the session is only read, for as long as another process tunes it.
  BackgroundSession(SessionRequest request, std::optional<TuneSettings> settings);
  /// Stops the run and waits for the thread.
  ~BackgroundSession() { control_.stop(); }

  Control& control() { return control_; }
  /// The events since the last call, in order. Never waits for the engine.
  std::vector<Event> take_events();

 private:
  void post(Event event);
  void read(const std::filesystem::path& folder);
  Ending run(const SessionRequest& request, const std::optional<TuneSettings>& settings);

  Control control_;
  std::mutex mutex_;
  std::vector<Event> events_;
  std::jthread thread_;
};

}  // namespace runnel
