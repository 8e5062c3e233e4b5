#pragma once

#include <map>
#include <set>

#include "engine/search/space.h"

namespace runnel {

/// What is known of one task's schedules.
class History {
 public:
  using Timings = std::multimap<double, Schedule>;

  /// Without a latency, the schedule failed or was skipped; it is still never proposed again.
  void record(const Schedule& schedule, std::optional<double> latency_ms);
  void set_leader(const Schedule& schedule) { leader_ = schedule; }

  bool contains(const Schedule& schedule) const { return tried_.contains(schedule); }
  /// The fastest schedules with their latencies, in order. There are some hundreds at most.
  const Timings& measured() const { return measured_; }
  /// The same within one sketch.
  const Timings& measured_in(size_t sketch) const;
  /// The winner of the last race, or else the fastest.
  std::optional<Schedule> leader() const;

 private:
  std::set<Schedule> tried_;
  Timings measured_;
  std::map<size_t, Timings> by_sketch_;
  std::optional<Schedule> leader_;
};

}  // namespace runnel
