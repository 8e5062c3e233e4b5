#pragma once

#include <functional>

#include "engine/search/ranking.h"

namespace runnel {

/// By default, Ansor's published settings.
struct EvolutionSettings {
  std::vector<size_t> sketches;
  std::vector<Schedule>
      founders{};  ///< They join the measured and the random schedules of the first generation.
  size_t population = 2048;
  int generations = 4;
  std::function<bool()> is_late{};
};

/// Lets a population mutate under the cost model, on all cores. Gives each schedule that it saw and that is
/// new to `history`, the predicted fastest first.
std::vector<Ranked> evolve(const SearchSpace& space, const CostModel& model, const History& history,
                           const EvolutionSettings& settings, uint64_t seed);

}  // namespace runnel
