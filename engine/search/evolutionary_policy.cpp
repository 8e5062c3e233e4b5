// The baselines that the gradient is measured against.
#include <numeric>

#include "engine/search/evolution.h"
#include "engine/search/guided_policy.h"

namespace runnel {
namespace {

/// Evolution in the place of the descent, with all else the same. Without generations it ranks as many random
/// schedules as evolution would look at.
class EvolutionaryPolicy final : public GuidedPolicy {
 public:
  EvolutionaryPolicy(const PolicyInputs& inputs, bool mutates) : GuidedPolicy(inputs), mutates_(mutates) {}

 private:
  std::vector<std::vector<Ranked>> search(const std::vector<size_t>& sketches) override {
    EvolutionSettings settings{.sketches = sketches, .is_late = descent_.is_late};
    if (is_first_round()) settings.population /= 2;
    if (!mutates_) settings.population *= static_cast<size_t>(1 + std::exchange(settings.generations, 0));
    for (const size_t sketch : sketches) {
      const KnobValues preferred = space_[sketch].repair(preferred_knobs(space_[sketch].sketch().knobs));
      if (space_[sketch].is_legal(preferred)) settings.founders.push_back({sketch, preferred});
    }
    std::vector<std::vector<Ranked>> found(sketches.size());
    for (Ranked& point : evolve(space_, model_, history(), settings, random_())) {
      const auto own = std::ranges::find(sketches, point.schedule.sketch);
      if (own != sketches.end())
        found[static_cast<size_t>(own - sketches.begin())].push_back(std::move(point));
    }
    return found;
  }

  bool mutates_;
};

/// Ansor's search as published: large rounds of the best that evolution saw, and a few random schedules.
class AnsorPolicy final : public Policy {
 public:
  using Policy::Policy;
  size_t batch_size() const override { return 64; }

  std::vector<Schedule> propose(size_t count) override {
    constexpr double kRandomShare = 0.05;
    EvolutionSettings settings{.sketches = std::vector<size_t>(space_.sketch_count()),
                               .is_late = descent_.is_late};
    std::iota(settings.sketches.begin(), settings.sketches.end(), 0);
    std::vector<Schedule> picks =
        cheapest(evolve(space_, model_, history(), settings, random_()),
                 count - static_cast<size_t>(kRandomShare * static_cast<double>(count)));
    add_random_schedules(count, picks);
    return picks;
  }
};

}  // namespace

std::unique_ptr<Policy> evolutionary_policy(const PolicyInputs& inputs) {
  return std::make_unique<EvolutionaryPolicy>(inputs, true);
}

std::unique_ptr<Policy> ranked_policy(const PolicyInputs& inputs) {
  return std::make_unique<EvolutionaryPolicy>(inputs, false);
}

std::unique_ptr<Policy> ansor_policy(const PolicyInputs& inputs) {
  return std::make_unique<AnsorPolicy>(inputs);
}

}  // namespace runnel
