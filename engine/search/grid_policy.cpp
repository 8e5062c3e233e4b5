#include <algorithm>

#include "engine/search/policy.h"

namespace runnel {
namespace {

/// Illegal ground can be vast, and the budget is looked at only between proposals.
constexpr size_t kMaxPointsInCall = 50000;

/// Every legal schedule in order: sketch by sketch, with the last knob running fastest.
class GridPolicy final : public Policy {
 public:
  explicit GridPolicy(const PolicyInputs& inputs) : Policy(inputs) { complete(); }
  bool is_still_looking() const override { return next_.sketch < space_.sketch_count(); }

  std::vector<Schedule> propose(size_t count) override {
    std::vector<Schedule> picks;
    for (size_t seen = 0; seen < kMaxPointsInCall && picks.size() < count && is_still_looking(); ++seen) {
      if (!history().contains(next_) && space_[next_.sketch].is_legal(next_.knobs)) picks.push_back(next_);
      advance();
      if (is_late()) break;
    }
    return picks;
  }

 private:
  /// Gives the knobs that `next_` lacks their first choices.
  void complete() {
    if (!is_still_looking()) return;
    const std::vector<Knob>& knobs = space_[next_.sketch].sketch().knobs;
    while (next_.knobs.size() < knobs.size()) {
      next_.knobs.push_back(choices_for(knobs, next_.knobs.size(), next_.knobs, Snap::EvenSplits).front());
    }
  }

  void advance() {
    const std::vector<Knob>& knobs = space_[next_.sketch].sketch().knobs;
    for (; !next_.knobs.empty(); next_.knobs.pop_back()) {
      const std::vector<int64_t> choices =
          choices_for(knobs, next_.knobs.size() - 1, next_.knobs, Snap::EvenSplits);
      const auto larger = std::ranges::upper_bound(choices, next_.knobs.back());
      if (larger == choices.end()) continue;
      next_.knobs.back() = *larger;
      break;
    }
    if (next_.knobs.empty()) ++next_.sketch;
    complete();
  }

  Schedule next_;
};

}  // namespace

std::unique_ptr<Policy> grid_policy(const PolicyInputs& inputs) {
  return std::make_unique<GridPolicy>(inputs);
}

}  // namespace runnel
