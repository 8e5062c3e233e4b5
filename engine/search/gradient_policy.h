#pragma once

#include "engine/search/policy.h"
#include "engine/search/ranking.h"

namespace runnel {

/// Descends through each sketch's smoothed features, rounds every point on the way, and proposes
/// those that the cost model ranks best on their exact features. A quarter of a round goes to the
/// leader's own neighbours.
class GradientPolicy final : public Policy {
 public:
  GradientPolicy(const SearchSpace& space, CostModel& model, uint64_t seed, DescentSettings descent)
      : space_(space), model_(model), random_(seed), descent_(std::move(descent)) {}
  std::vector<Schedule> propose(size_t count) override;
  std::optional<size_t> glance_size() const override { return 4; }
  std::map<size_t, std::vector<DescentPath>> last_paths() const override { return paths_; }

 private:
  std::vector<size_t> sketches_in_play() const;
  Matrix seeds_for(size_t sketch, std::mt19937_64& random) const;
  std::vector<KnobValues> visit(size_t sketch, uint64_t seed, std::vector<DescentPath>& paths) const;

  const SearchSpace& space_;
  CostModel& model_;
  std::mt19937_64 random_;
  DescentSettings descent_;
  size_t rounds_ = 0;
  std::map<size_t, std::vector<DescentPath>> paths_;
};

}  // namespace runnel
