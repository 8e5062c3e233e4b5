#include "engine/search/droplet_policy.h"

#include "engine/search/ranking.h"

namespace runnel {

constexpr size_t kWidestStride = 4;

std::vector<Schedule> DropletPolicy::propose(size_t count) {
  const std::optional<Schedule> leader = history().leader();
  const Schedule centre = leader ? *leader : space_.default_schedule();
  for (size_t stride = 1; stride <= kWidestStride; stride *= 2) {
    std::vector<Ranked> around =
        rank_new_points(space_, model_, history(), centre.sketch,
                        neighbours_of(space_[centre.sketch].sketch().knobs, centre.knobs, stride));
    if (!around.empty()) return cheapest(std::move(around), count);
  }
  return {};
}

}  // namespace runnel
