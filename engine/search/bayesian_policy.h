#pragma once

#include "engine/search/policy.h"

namespace runnel {

/// Picks by expected improvement. Several sets of boosted trees, each fitted to a resample of the task's
/// timings, give a candidate a mean and a spread. They read its knobs and the cost model's prediction.
class BayesianPolicy final : public Policy {
 public:
  /// Throws `SystemError` if XGBoost is not installed.
  BayesianPolicy(const SearchSpace& space, CostModel& model, uint64_t seed);
  std::vector<Schedule> propose(size_t count) override;

 private:
  std::vector<Schedule> candidates();
  /// `width_` floats for each.
  std::vector<float> describe(const std::vector<Schedule>& schedules);
  std::vector<double> expected_improvements(const std::vector<Schedule>& schedules);

  const SearchSpace& space_;
  CostModel& model_;
  std::mt19937_64 random_;
  size_t width_ = 0;
};

}  // namespace runnel
