#pragma once

#include "engine/search/policy.h"

namespace runnel {

/// Descends through each sketch's smoothed features, rounds every point on the way, and proposes
/// those that the cost model ranks best on their exact features.
class GradientPolicy final : public Policy {
 public:
  GradientPolicy(const SearchSpace& space, CostModel& model, uint64_t seed)
      : space_(space), model_(model), random_(seed) {}
  std::vector<Schedule> propose(size_t count) override;

 private:
  struct Ranked {
    double cost;
    Schedule schedule;
  };

  Matrix seeds_for(size_t sketch);
  std::vector<KnobValues> visit(size_t sketch);
  void rank(size_t sketch, const std::vector<KnobValues>& points, std::vector<Ranked>& ranked);
  static std::vector<Schedule> pick(std::vector<Ranked> ranked, size_t count);

  const SearchSpace& space_;
  CostModel& model_;
  std::mt19937_64 random_;
};

}  // namespace runnel
