#pragma once

#include "engine/search/policy.h"

namespace runnel {

/// Searches from a schedule that the user chose: it descends from there and from the fastest schedules of the
/// same sketch, and never moves a locked knob.
class NearbyPolicy final : public Policy {
 public:
  NearbyPolicy(const SearchSpace& space, CostModel& model, Schedule start,
               const std::set<std::string>& locked, uint64_t seed);
  std::vector<Schedule> propose(size_t count) override;
  std::map<size_t, std::vector<DescentPath>> last_paths() const override { return {{start_.sketch, paths_}}; }

 private:
  std::vector<KnobValues> centres() const;

  const SearchSpace& space_;
  CostModel& model_;
  Schedule start_;
  DescentSettings descent_;
  std::vector<Knob> knobs_;  ///< The sketch's, but a locked one has a single choice.
  std::mt19937_64 random_;
  std::vector<DescentPath> paths_;
};

constexpr const char* kNearbySearch = "nearby";

}  // namespace runnel
