#pragma once

#include <sys/types.h>

#include <functional>
#include <vector>

#include "engine/measure/kernel_samples.h"
#include "engine/support/files.h"

namespace runnel {

/// Something that Linux can count for a thread, by its numbers in `perf_event_open`.
struct CountedEvent {
  const char* name;
  uint32_t type;
  uint64_t config;
};

/// "cycles", "instructions", "l1_misses" of reads, and "cache_misses", which are the last cache's on most
/// processors.
std::vector<CountedEvent> hardware_events();

/// Counts those of the events that the system grants, in some stretches of some threads' own code.
class EventCounters {
 public:
  EventCounters(const std::vector<CountedEvent>& events, const std::vector<pid_t>& threads);

  bool is_granted() const { return why_none_.empty(); }
  /// Calls `work`, and adds what it causes. Any of the threads may do so at once.
  void count(const std::function<void()>& work);
  /// The sums over all threads, divided by `runs`.
  EventCounts counts(int64_t runs) const;

 private:
  /// One thread's counters, which start and stop together.
  struct Group {
    std::vector<Descriptor> members;
    std::vector<uint64_t> sums;  ///< Laid out as a reading is.
  };

  std::vector<const char*> names_;  ///< Of the members of each group.
  std::map<pid_t, Group> groups_;
  std::string why_none_;
};

}  // namespace runnel
