#include "engine/search/random_policy.h"

#include <algorithm>

namespace runnel {

void add_random_schedules(const SearchSpace& space, const History& history, std::mt19937_64& random,
                          size_t count, std::vector<Schedule>& picks) {
  constexpr int kMostMisses = 2000;
  for (int misses = 0; picks.size() < count && misses < kMostMisses; ++misses) {
    const std::optional<Schedule> drawn = space.random_schedule(random() % space.sketch_count(), random);
    if (!drawn || history.contains(*drawn) || std::ranges::find(picks, *drawn) != picks.end()) continue;
    picks.push_back(*drawn);
    misses = 0;
  }
}

std::vector<Schedule> RandomPolicy::propose(size_t count) {
  std::vector<Schedule> picks;
  add_random_schedules(space_, history(), random_, count, picks);
  return picks;
}

}  // namespace runnel
