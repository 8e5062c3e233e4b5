#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

namespace runnel {

/// A schedule as logs and people name it.
struct NamedSchedule {
  std::string sketch;
  std::map<std::string, int64_t> knobs;

  bool operator==(const NamedSchedule&) const = default;
};

/// What the user asks of one task, beside the search. If it asks for nothing, the task is only made ready, so
/// that the next request is quick.
struct ManualRequest {
  std::string task;
  /// Each becomes a trial. If there are several, a retiming then has them side by side, unless it is a sweep.
  std::vector<NamedSchedule> schedules{};
  bool is_sweep = false;
  bool profiles = false;             ///< Whether the first is sampled, and timed only if it has no trial.
  int rounds = 0;                    ///< Of the search, ahead of all other tasks.
  std::optional<int> pins{};         ///< The trial that becomes the task's best and stays so; 0 lets go.
  std::optional<bool> leaves_out{};  ///< Whether the search passes the task over.

  /// A prompt one breaks into a round. The others wait for its end.
  bool is_prompt() const { return !is_sweep && rounds == 0; }
  bool steers() const { return pins || leaves_out; }
};

/// How other threads steer a running session.
class Control {
 public:
  /// Safe in a signal handler.
  void stop() { stopped_ = true; }
  bool stopped() const { return stopped_; }
  /// Takes effect after the current trial.
  void set_paused(bool paused);
  /// Gives the run its budgets once more.
  void extend() { ++extensions_; }
  int extensions() const { return extensions_; }

  void send(ManualRequest request);
  /// Whether one waits, or is being served.
  bool has_open_requests() const;
  /// Those that were never served.
  std::vector<ManualRequest> take_requests();

  // The rest is for the session's thread.
  bool has_prompt_request() const;
  /// Hands the waiting requests to `serve`, the prompt ones first, until none is left.
  void serve_requests(bool only_prompt, const std::function<void(const ManualRequest&)>& serve);
  /// A prompt request ends the wait too.
  void wait_while_paused();
  void wait_for_request();

 private:
  /// With `mutex_` held.
  std::deque<ManualRequest>::const_iterator first_prompt() const;
  void wait_until(const std::function<bool()>& is_over);

  std::atomic<bool> stopped_ = false;
  std::atomic<int> extensions_ = 0;
  mutable std::mutex mutex_;
  std::condition_variable changed_;
  bool paused_ = false;
  std::deque<ManualRequest> requests_;
  int being_served_ = 0;
};

}  // namespace runnel
