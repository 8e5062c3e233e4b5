#pragma once

#include "engine/search/policy.h"

namespace runnel {

/// Every legal schedule in order: sketch by sketch, with the last knob running fastest.
class GridPolicy final : public Policy {
 public:
  explicit GridPolicy(const SearchSpace& space) : space_(space) { complete(); }
  std::vector<Schedule> propose(size_t count) override;
  bool is_still_looking() const override { return next_.sketch < space_.sketch_count(); }

 private:
  /// Gives the knobs that `next_` lacks their first choices.
  void complete();
  void advance();

  const SearchSpace& space_;
  Schedule next_;
};

}  // namespace runnel
