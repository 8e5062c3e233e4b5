#include "engine/search/grid_policy.h"

#include <algorithm>

namespace runnel {

/// Illegal ground can be vast, and the budget is looked at only between proposals.
constexpr size_t kMostPointsInCall = 50000;

void GridPolicy::complete() {
  if (!is_still_looking()) return;
  const std::vector<Knob>& knobs = space_[next_.sketch].sketch().knobs;
  while (next_.knobs.size() < knobs.size()) {
    next_.knobs.push_back(choices_for(knobs, next_.knobs.size(), next_.knobs, Snap::EvenSplits).front());
  }
}

void GridPolicy::advance() {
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

std::vector<Schedule> GridPolicy::propose(size_t count) {
  std::vector<Schedule> picks;
  for (size_t seen = 0; seen < kMostPointsInCall && picks.size() < count && is_still_looking(); ++seen) {
    if (!history().contains(next_) && space_[next_.sketch].is_legal(next_.knobs)) picks.push_back(next_);
    advance();
    if (is_late()) break;
  }
  return picks;
}

}  // namespace runnel
