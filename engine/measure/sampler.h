#pragma once

#include <sys/types.h>

#include <cstdint>
#include <map>
#include <memory>
#include <vector>

namespace runnel {

/// The ids of this process's threads.
std::vector<pid_t> own_threads();

/// Interrupts each of these threads thousands of times a second, and notes the address that it had reached.
/// It needs no privilege. The timers follow the wall clock, so a thread that waits is seen waiting. One that
/// has lost its core gets a single signal for all that time.
///
/// A process has one at a time. It throws `SystemError` if it gets no timer.
class Sampler {
 public:
  explicit Sampler(const std::vector<pid_t>& threads);
  ~Sampler();

  /// Only the interruptions between these two count.
  void resume();
  void pause();

  size_t count() const;
  /// The share of the samples that are missing, if it was resumed for so long in all.
  double lost_share(double resumed_ms) const;
  /// How often each address was seen. It leaves none.
  std::map<uintptr_t, int64_t> take_addresses();

 private:
  class Timer;

  std::vector<std::unique_ptr<Timer>> timers_;
};

}  // namespace runnel
