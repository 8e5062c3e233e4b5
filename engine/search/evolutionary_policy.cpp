#include <algorithm>
#include <cmath>

#include "engine/search/policy.h"
#include "engine/search/ranking.h"

namespace runnel {
namespace {

constexpr size_t kPopulation = 2048;
constexpr size_t kMaxMeasuredParents = kPopulation / 5;
constexpr int kGenerations = 4;
constexpr double kMutationChance = 0.85;
/// The other mutations draw one knob anew.
constexpr double kFactorMoveChance = 0.9;
constexpr double kRandomShare = 0.05;

template <class Items>
auto any_of(const Items& items, std::mt19937_64& random) {
  return items[random() % items.size()];
}

/// The knobs that tile the same axis as knob `index`, innermost first.
std::vector<size_t> chain_of(const std::vector<Knob>& knobs, size_t index) {
  while (knobs[index].inner) index = *knobs[index].inner;
  std::vector<size_t> chain{index};
  for (size_t k = index + 1; k < knobs.size(); ++k) {
    if (knobs[k].inner == chain.back()) chain.push_back(k);
  }
  return chain;
}

/// A divisor above 1, if there is one.
double any_factor(int64_t size, std::mt19937_64& random) {
  std::vector<int64_t> factors{size};
  for (int64_t factor = 2; factor * factor <= size; ++factor) {
    if (size % factor == 0) factors.insert(factors.end(), {factor, size / factor});
  }
  return static_cast<double>(any_of(factors, random));
}

/// Ansor's search, with its settings: a population of random and of measured schedules mutates for a few
/// generations under the cost model, and the best that it saw are timed.
class EvolutionaryPolicy final : public Policy {
 public:
  using Policy::Policy;
  size_t batch_size() const override { return 64; }

  std::vector<Schedule> propose(size_t count) override {
    std::vector<Schedule> population = first_generation();
    std::set<Schedule> seen;
    std::vector<Ranked> ranked;
    for (int generation = 0; generation <= kGenerations && !population.empty(); ++generation) {
      const std::vector<double> costs = predict_schedules(space_, model_, population);
      for (size_t s = 0; s < population.size(); ++s) {
        if (std::isfinite(costs[s]) && !history().contains(population[s]) &&
            seen.insert(population[s]).second) {
          ranked.push_back({costs[s], population[s]});
        }
      }
      if (is_late()) break;
      if (generation < kGenerations) population = offspring(population, costs);
    }
    std::vector<Schedule> picks =
        cheapest(std::move(ranked), count - static_cast<size_t>(kRandomShare * static_cast<double>(count)));
    add_random_schedules(count, picks);
    return picks;
  }

 private:
  KnobValues mutated(const std::vector<Knob>& knobs, const KnobValues& values) {
    if (knobs.empty()) return values;
    std::vector<double> wanted(values.begin(), values.end());
    const size_t knob = random_() % knobs.size();
    if (!knobs[knob].only.empty() || !std::bernoulli_distribution(kFactorMoveChance)(random_)) {
      wanted[knob] = static_cast<double>(any_of(choices_for(knobs, knob, values, Snap::EvenSplits), random_));
      return round_knobs(knobs, wanted, Snap::EvenSplits);
    }
    // The outermost level of an axis has no knob: it takes what the others leave.
    const std::vector<size_t> chain = chain_of(knobs, knob);
    std::vector<int64_t> levels(chain.size());
    std::ranges::transform(chain, levels.begin(), [&](size_t k) { return values[k]; });
    levels.push_back((room_for(knobs, chain.back(), values) + levels.back() - 1) / levels.back());
    std::vector<size_t> givers;
    for (size_t level = 0; level < levels.size(); ++level) {
      if (levels[level] > 1) givers.push_back(level);
    }
    if (givers.empty()) return values;
    const size_t from = any_of(givers, random_);
    const size_t to = (from + 1 + random_() % chain.size()) % levels.size();
    const double factor = any_factor(levels[from], random_);
    if (from < chain.size()) wanted[chain[from]] /= factor;
    if (to < chain.size()) wanted[chain[to]] *= factor;
    return round_knobs(knobs, wanted, Snap::EvenSplits);
  }

  std::vector<Schedule> first_generation() {
    std::vector<Schedule> population;
    for (const auto& [latency, schedule] : history().measured()) {
      if (population.size() < kMaxMeasuredParents) population.push_back(schedule);
    }
    for (size_t draw = population.size(); draw < kPopulation; ++draw) {
      const std::optional<Schedule> drawn =
          space_.random_schedule(random_() % space_.sketch_count(), random_);
      if (drawn) population.push_back(*drawn);
      if (is_late()) break;
    }
    return population;
  }

  std::vector<Schedule> offspring(const std::vector<Schedule>& parents, const std::vector<double>& costs) {
    std::vector<double> speeds(costs.size());
    std::ranges::transform(costs, speeds.begin(),
                           [](double cost) { return std::isfinite(cost) ? std::exp(-cost) : 0; });
    std::discrete_distribution<size_t> choose(speeds.begin(), speeds.end());
    std::vector<Schedule> children;
    while (children.size() < parents.size()) {
      Schedule child = parents[choose(random_)];
      if (std::bernoulli_distribution(kMutationChance)(random_)) {
        child.knobs = mutated(space_[child.sketch].sketch().knobs, child.knobs);
        if (!space_[child.sketch].is_legal(child.knobs)) continue;
      }
      children.push_back(std::move(child));
    }
    return children;
  }
};

}  // namespace

std::unique_ptr<Policy> evolutionary_policy(const PolicyInputs& inputs) {
  return std::make_unique<EvolutionaryPolicy>(inputs);
}

}  // namespace runnel
