#pragma once

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <utility>

#include "sessions/errand.h"

namespace runnel {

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
  void send(Errand errand) {
    const std::scoped_lock lock(mutex_);
    errands_.push_back(std::move(errand));
  }

  std::vector<Errand> take_errands() {
    const std::scoped_lock lock(mutex_);
    return std::exchange(errands_, {});
  }

 private:
  std::atomic<bool> stopped_ = false;
  std::mutex mutex_;
  std::condition_variable changed_;
  bool paused_ = false;
  std::vector<Errand> errands_;
};

}  // namespace runnel
