#include "engine/search/nearby_policy.h"

#include <algorithm>
#include <cmath>

#include "engine/search/ranking.h"

namespace runnel {
namespace {

constexpr size_t kNearbySeeds = 16;
constexpr size_t kMostCentres = 4;
/// How far the seeds lie from their centres, in ln(knob).
constexpr double kSpread = 0.5;

}  // namespace

NearbyPolicy::NearbyPolicy(const SearchSpace& space, CostModel& model, Schedule start,
                           const std::set<std::string>& locked, uint64_t seed)
    : space_(space),
      model_(model),
      start_(std::move(start)),
      descent_{.locked = locked, .is_late = [this] { return is_late(); }},
      knobs_(space[start_.sketch].sketch().knobs),
      random_(seed) {
  for (size_t k = 0; k < knobs_.size(); ++k) {
    if (locked.contains(knobs_[k].name)) knobs_[k].only = {start_.knobs[k]};
  }
}

std::vector<KnobValues> NearbyPolicy::centres() const {
  std::vector<KnobValues> found{start_.knobs};
  for (const auto& [latency, schedule] : history().measured_in(start_.sketch)) {
    bool keeps_locks = true;
    for (size_t k = 0; k < knobs_.size(); ++k) {
      keeps_locks &= !descent_.locked.contains(knobs_[k].name) || schedule.knobs[k] == start_.knobs[k];
    }
    if (keeps_locks && found.size() < kMostCentres) found.push_back(schedule.knobs);
  }
  return found;
}

std::vector<Schedule> NearbyPolicy::propose(size_t count) {
  const std::vector<KnobValues> around = centres();
  std::vector<KnobValues> seeds = around;
  std::normal_distribution<double> spread(0, kSpread);
  while (seeds.size() < kNearbySeeds) {
    const KnobValues& centre = around[seeds.size() % around.size()];
    std::vector<double> wanted(centre.begin(), centre.end());
    for (double& value : wanted) value *= std::exp(spread(random_));
    seeds.push_back(round_knobs(knobs_, wanted, Snap::EvenSplits));
  }
  const SketchSpace& sketch = space_[start_.sketch];
  const std::vector<DescentStep> steps = descend(sketch, model_, as_matrix(seeds, knobs_.size()), descent_);
  paths_ = thinned(steps);

  std::vector<KnobValues> points;
  for (const KnobValues& centre : around)
    std::ranges::move(neighbours_of(knobs_, centre), std::back_inserter(points));
  for (const DescentStep& step : steps) {
    for (size_t row = 0; row < kNearbySeeds; ++row)
      points.push_back(round_knobs(knobs_, step.knobs.row(row), Snap::EvenSplits));
  }
  // The knobs inside a locked one may have grown, and left it no room.
  std::erase_if(points,
                [&](const KnobValues& point) { return !knobs_in_range(sketch.sketch().knobs, point); });
  return cheapest(rank_new_points(space_, model_, history(), start_.sketch, std::move(points)), count);
}

}  // namespace runnel
