#pragma once

#include "engine/search/policy.h"

namespace runnel {

/// Coordinate descent on measured time. It proposes the leader's neighbours, in the model's order, and widens
/// its stride when they run out. The races decide when the leader changes.
class DropletPolicy final : public Policy {
 public:
  DropletPolicy(const SearchSpace& space, CostModel& model) : space_(space), model_(model) {}
  std::vector<Schedule> propose(size_t count) override;
  size_t batch_size() const override { return 12; }

 private:
  const SearchSpace& space_;
  CostModel& model_;
};

}  // namespace runnel
