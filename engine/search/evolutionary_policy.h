#pragma once

#include "engine/search/policy.h"

namespace runnel {

/// Ansor's search, with its settings: a population of random and of measured schedules mutates for a few
/// generations under the cost model, and the best that it saw are timed.
class EvolutionaryPolicy final : public Policy {
 public:
  EvolutionaryPolicy(const SearchSpace& space, CostModel& model, uint64_t seed)
      : space_(space), model_(model), random_(seed) {}
  std::vector<Schedule> propose(size_t count) override;
  size_t batch_size() const override { return 64; }

 private:
  std::vector<Schedule> first_generation();
  std::vector<Schedule> offspring(const std::vector<Schedule>& parents, const std::vector<double>& costs);
  KnobValues mutated(const std::vector<Knob>& knobs, const KnobValues& values);

  const SearchSpace& space_;
  CostModel& model_;
  std::mt19937_64 random_;
};

}  // namespace runnel
