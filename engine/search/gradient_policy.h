#pragma once

#include "engine/search/policy.h"

namespace runnel {

/// Descends through each sketch's smoothed features, rounds every point on the way, and proposes
/// those that the cost model ranks best on their exact features. A quarter of a round goes to the best
/// schedule's own neighbours.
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
  /// The fastest few, in order.
  std::vector<double> timings_of(size_t sketch) const;
  /// The points that are legal and new.
  std::vector<Ranked> rank(size_t sketch, const std::vector<KnobValues>& points);
  /// Adds to `picks` until there are `count`.
  static void pick(std::vector<Ranked> ranked, size_t count, std::vector<Schedule>& picks);

  const SearchSpace& space_;
  CostModel& model_;
  std::mt19937_64 random_;
  size_t rounds_ = 0;
};

}  // namespace runnel
