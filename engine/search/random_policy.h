#pragma once

#include "engine/search/policy.h"

namespace runnel {

/// Adds random legal schedules that are new to `history` and to `picks`, until `picks` has `count`
/// or many draws in a row find nothing new.
void add_random_schedules(const SearchSpace& space, const History& history, std::mt19937_64& random,
                          size_t count, std::vector<Schedule>& picks);

/// The baseline: it ignores the cost model and the timings.
class RandomPolicy final : public Policy {
 public:
  RandomPolicy(const SearchSpace& space, uint64_t seed) : space_(space), random_(seed) {}
  std::vector<Schedule> propose(size_t count) override;

 private:
  const SearchSpace& space_;
  std::mt19937_64 random_;
};

}  // namespace runnel
