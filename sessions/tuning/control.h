#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <utility>
#include <vector>

namespace runnel {

/// A schedule as logs and people name it.
struct NamedSchedule {
  std::string sketch;
  std::map<std::string, int64_t> knobs;

  bool operator==(const NamedSchedule&) const = default;
};

/// What the user asks of one task, beside the search.
struct ManualRequest {
  std::string task;
  /// Each becomes a trial. If there are several, a retiming then has them side by side.
  std::vector<NamedSchedule> schedules;
  bool searches = false;           ///< Whether a few rounds follow, which start from the first.
  std::set<std::string> locked{};  ///< The knobs that those rounds leave alone.
  bool profiles = false;           ///< Whether the first is sampled, and timed only if it has no trial.
};

/// How other threads steer a running session.
class Control {
 public:
  /// Safe in a signal handler.
  void stop() { stopped_ = true; }
  bool stopped() const { return stopped_; }

  /// Takes effect after the current trial.
  void set_paused(bool paused) {
    const std::scoped_lock lock(mutex_);
    paused_ = paused;
    changed_.notify_all();
  }

  /// For the session's thread. A stop cannot notify, so it is looked for now and then.
  void wait_while_paused() {
    std::unique_lock lock(mutex_);
    while (paused_ && !stopped_) changed_.wait_for(lock, std::chrono::milliseconds(50));
  }

  /// It is run after the current round.
  void send(ManualRequest request) {
    const std::scoped_lock lock(mutex_);
    requests_.push_back(std::move(request));
  }

  std::vector<ManualRequest> take_requests() {
    const std::scoped_lock lock(mutex_);
    return std::exchange(requests_, {});
  }

 private:
  std::atomic<bool> stopped_ = false;
  std::mutex mutex_;
  std::condition_variable changed_;
  bool paused_ = false;
  std::vector<ManualRequest> requests_;
};

}  // namespace runnel
