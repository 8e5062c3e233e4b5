#include <algorithm>
#include <cmath>

#include "engine/search/guided_policy.h"
#include "engine/support/hash.h"
#include "engine/support/parallel.h"

namespace runnel {
namespace {

/// As many as a tape runs at once.
constexpr size_t kSeeds = 8;
/// Seeds that start at the fastest measured schedules.
constexpr size_t kMeasuredSeeds = 3;
/// Seeds tend to meet at one real-valued optimum, whose nearest integers may be ragged or illegal. So each
/// point is also rounded after a random nudge of about this size in ln(knob), which reaches its neighbours.
constexpr double kDither = 0.45;

/// Descends through each sketch's smoothed features, rounds every point on the way, and ranks those on their
/// exact features.
class GradientPolicy final : public GuidedPolicy {
 public:
  using GuidedPolicy::GuidedPolicy;

 private:
  std::vector<std::vector<Ranked>> search(const std::vector<size_t>& sketches) override {
    const uint64_t seed = random_();
    std::vector<std::vector<Ranked>> found(sketches.size());
    paths_.clear();
    for (const size_t sketch : sketches) paths_[sketch] = {};
    for_each_on_all_cores(sketches.size(), [&](size_t s) {
      found[s] = rank_new_points(space_, model_, history(), sketches[s],
                                 visit(sketches[s], hash_combine(seed, s), paths_.at(sketches[s])));
    });
    return found;
  }

  Matrix seeds_for(size_t sketch, std::mt19937_64& random) const {
    const std::vector<Knob>& knobs = space_[sketch].sketch().knobs;
    std::vector<KnobValues> seeds;
    for (const auto& [latency, schedule] : history().measured_in(sketch)) {
      if (seeds.size() == kMeasuredSeeds) break;
      seeds.push_back(schedule.knobs);
    }
    if (seeds.empty()) seeds.push_back(preferred_knobs(knobs));
    while (seeds.size() < kSeeds) seeds.push_back(random_knobs(knobs, random));
    return as_matrix(seeds, knobs.size());
  }

  std::vector<KnobValues> visit(size_t sketch, uint64_t seed, std::vector<DescentPath>& paths) const {
    std::mt19937_64 random(seed);
    const std::vector<Knob>& knobs = space_[sketch].sketch().knobs;
    std::vector<KnobValues> rounded;
    std::normal_distribution<double> dither(0, kDither);
    const std::vector<DescentStep> steps =
        descend(space_[sketch], model_, seeds_for(sketch, random), descent_);
    paths = thinned(steps);
    for (const DescentStep& step : steps) {
      for (size_t row = 0; row < step.knobs.rows(); ++row) {
        std::vector<double> point(step.knobs.row(row).begin(), step.knobs.row(row).end());
        for (const Snap snap : {Snap::EvenSplits, Snap::Divisors})
          rounded.push_back(round_knobs(knobs, point, snap));
        for (double& value : point) value *= std::exp(dither(random));
        rounded.push_back(round_knobs(knobs, point, row % 2 == 0 ? Snap::EvenSplits : Snap::Divisors));
      }
    }
    return rounded;
  }
};

}  // namespace

std::unique_ptr<Policy> gradient_policy(const PolicyInputs& inputs) {
  return std::make_unique<GradientPolicy>(inputs);
}

}  // namespace runnel
