#pragma once

#include <set>

#include "engine/cost/cost_model.h"
#include "engine/search/space.h"

namespace runnel {

/// What is known of one task's schedules.
class History {
 public:
  /// Without a latency, the schedule failed or was skipped; it is still never proposed again.
  void record(const Schedule& schedule, std::optional<double> latency_ms);
  bool contains(const Schedule& schedule) const { return tried_.contains(schedule); }
  /// Measured schedules with their latencies, fastest first.
  const std::multimap<double, Schedule>& measured() const { return measured_; }

 private:
  std::set<Schedule> tried_;
  std::multimap<double, Schedule> measured_;
};

/// Chooses which schedules of one task to time next.
class Policy {
 public:
  virtual ~Policy() = default;

  /// Up to `count` distinct legal schedules that were never observed. None means the space is used up.
  virtual std::vector<Schedule> propose(size_t count) = 0;
  virtual void observe(const Schedule& schedule, std::optional<double> latency_ms) {
    history_.record(schedule, latency_ms);
  }

 protected:
  const History& history() const { return history_; }

 private:
  History history_;
};

/// The names that `make_policy` takes; the first is the default.
const std::vector<std::string>& policy_names();

/// `space` and `model` must outlive the policy. Throws `InputError` for an unknown name.
std::unique_ptr<Policy> make_policy(const std::string& name, const SearchSpace& space, CostModel& model,
                                    uint64_t seed);

}  // namespace runnel
