#include <algorithm>
#include <cmath>

#include "engine/search/policy.h"
#include "engine/search/ranking.h"

namespace runnel {
namespace {

constexpr size_t kNearbySeeds = 16;
constexpr size_t kMaxCentres = 4;
/// How far the seeds lie from their centres, in ln(knob).
constexpr double kSpread = 0.5;

class NearbyPolicy final : public Policy {
 public:
  NearbyPolicy(const PolicyInputs& inputs, Schedule start)
      : Policy(inputs),
        start_(std::move(start)),
        knobs_(with_locks(space_[start_.sketch].sketch().knobs, start_.knobs, descent_.locked)) {}

  std::vector<Schedule> propose(size_t count) override {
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
    paths_[start_.sketch] = thinned(steps);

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

 private:
  std::vector<KnobValues> centres() const {
    std::vector<KnobValues> found{start_.knobs};
    for (const auto& [latency, schedule] : history().measured_in(start_.sketch)) {
      bool keeps_locks = true;
      for (size_t k = 0; k < knobs_.size(); ++k) {
        keeps_locks &= !descent_.locked.contains(knobs_[k].name) || schedule.knobs[k] == start_.knobs[k];
      }
      if (keeps_locks && found.size() < kMaxCentres) found.push_back(schedule.knobs);
    }
    return found;
  }

  Schedule start_;
  std::vector<Knob> knobs_;  ///< The sketch's, but a locked one has a single choice.
};

}  // namespace

std::unique_ptr<Policy> nearby_policy(const PolicyInputs& inputs, Schedule start) {
  return std::make_unique<NearbyPolicy>(inputs, std::move(start));
}

}  // namespace runnel
