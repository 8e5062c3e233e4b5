#pragma once

#include <functional>
#include <vector>

#include "engine/runtime/device.h"

struct pool;

namespace runnel {

/// Tells a run that lost its cores from one that is slow. While it lives, a CPU's threads neither sleep nor
/// offer their cores to others, so whatever a thread's own clock lacks of the wall clock was taken from it.
///
/// It sees nothing on a GPU, whose timers do not wait for the host, or where those clocks only count ticks.
class CoreWatch {
 public:
  /// A device has one at a time.
  explicit CoreWatch(const Device& device);
  CoreWatch(const CoreWatch&) = delete;
  CoreWatch& operator=(const CoreWatch&) = delete;
  ~CoreWatch();

  /// Runs `work`, and gives the milliseconds by which other programs may have delayed it.
  double delay_of(const std::function<void()>& work, bool needs_helpers = true) const;
  /// Returns as soon as all threads have their cores at once, or else after about that long.
  void await_cores(double most_ms) const;

 private:
  /// For each of the first threads, its time without a core since some fixed moment.
  std::vector<double> lost_ms(int threads, bool is_before) const;

  pool* pool_;  ///< Null if there is nothing to see.
};

}  // namespace runnel
