#include "engine/search/evolution.h"

#include <algorithm>
#include <cmath>

#include "engine/support/hash.h"
#include "engine/support/parallel.h"

namespace runnel {
namespace {

/// A generation is bred in so many parts, whatever the cores, so that a seed gives one result everywhere.
constexpr size_t kBroods = 16;
constexpr double kMeasuredShare = 0.2;
constexpr double kMutationChance = 0.85;
/// The other mutations draw one knob anew.
constexpr double kFactorMoveChance = 0.9;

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

KnobValues mutated(const std::vector<Knob>& knobs, const KnobValues& values, std::mt19937_64& random) {
  if (knobs.empty()) return values;
  std::vector<double> wanted(values.begin(), values.end());
  const size_t knob = random() % knobs.size();
  if (!knobs[knob].only.empty() || !std::bernoulli_distribution(kFactorMoveChance)(random)) {
    wanted[knob] = static_cast<double>(any_of(choices_for(knobs, knob, values, Snap::EvenSplits), random));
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
  const size_t from = any_of(givers, random);
  const size_t to = (from + 1 + random() % chain.size()) % levels.size();
  const double factor = any_factor(levels[from], random);
  if (from < chain.size()) wanted[chain[from]] /= factor;
  if (to < chain.size()) wanted[chain[to]] *= factor;
  return round_knobs(knobs, wanted, Snap::EvenSplits);
}

using Breed = std::function<std::vector<Schedule>(size_t brood, size_t count, std::mt19937_64& random)>;

std::vector<Ranked> generation_of(const SearchSpace& space, const CostModel& model, size_t population,
                                  uint64_t seed, const Breed& breed) {
  std::vector<std::vector<Schedule>> broods(kBroods);
  std::vector<std::vector<double>> costs(kBroods);
  for_each_on_all_cores(kBroods, [&](size_t brood) {
    std::mt19937_64 random(hash_combine(seed, brood));
    broods[brood] = breed(brood, population / kBroods, random);
    if (model.serves_threads()) costs[brood] = predict_schedules(space, model, broods[brood]);
  });
  std::vector<Ranked> generation;
  for (size_t brood = 0; brood < kBroods; ++brood) {
    if (!model.serves_threads()) costs[brood] = predict_schedules(space, model, broods[brood]);
    for (size_t s = 0; s < broods[brood].size(); ++s) {
      if (std::isfinite(costs[brood][s]))
        generation.push_back({costs[brood][s], std::move(broods[brood][s])});
    }
  }
  return generation;
}

}  // namespace

std::vector<Ranked> evolve(const SearchSpace& space, const CostModel& model, const History& history,
                           const EvolutionSettings& settings, uint64_t seed) {
  const auto is_late = [&] { return settings.is_late && settings.is_late(); };
  std::vector<Schedule> founders = settings.founders;
  for (const auto& [latency, schedule] : history.measured()) {
    if (static_cast<double>(founders.size()) < kMeasuredShare * static_cast<double>(settings.population))
      founders.push_back(schedule);
  }
  const Breed draw = [&](size_t brood, size_t count, std::mt19937_64& random) {
    std::vector<Schedule> drawn;
    for (size_t at = brood; at < founders.size(); at += kBroods) drawn.push_back(founders[at]);
    for (size_t turn = drawn.size(); turn < count; ++turn) {
      if (const std::optional<Schedule> one =
              space.random_schedule(any_of(settings.sketches, random), random))
        drawn.push_back(*one);
      if (is_late()) break;
    }
    return drawn;
  };
  std::vector<Ranked> parents = generation_of(space, model, settings.population, seed, draw);
  std::vector<Ranked> seen = parents;
  for (int number = 1; number <= settings.generations && !parents.empty() && !is_late(); ++number) {
    std::vector<double> speeds(parents.size());
    std::ranges::transform(parents, speeds.begin(),
                           [](const Ranked& parent) { return std::exp(-parent.cost); });
    const Breed mutate = [&](size_t, size_t count, std::mt19937_64& random) {
      std::discrete_distribution<size_t> choose(speeds.begin(), speeds.end());
      std::vector<Schedule> children;
      while (children.size() < count) {
        Schedule child = parents[choose(random)].schedule;
        if (std::bernoulli_distribution(kMutationChance)(random)) {
          child.knobs = mutated(space[child.sketch].sketch().knobs, child.knobs, random);
          if (!space[child.sketch].is_legal(child.knobs)) continue;
        }
        children.push_back(std::move(child));
      }
      return children;
    };
    parents = generation_of(space, model, settings.population, hash_combine(seed, kBroods + number), mutate);
    seen.insert(seen.end(), parents.begin(), parents.end());
  }
  std::set<Schedule> distinct;
  std::erase_if(seen, [&](const Ranked& point) {
    return history.contains(point.schedule) || !distinct.insert(point.schedule).second;
  });
  std::ranges::sort(seen, {}, [](const Ranked& point) { return std::tie(point.cost, point.schedule); });
  return seen;
}

}  // namespace runnel
