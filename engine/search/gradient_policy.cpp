#include "engine/search/gradient_policy.h"

#include <algorithm>
#include <cmath>

#include "engine/search/random_policy.h"

namespace runnel {
namespace {

constexpr size_t kSeeds = 16;
/// Seeds that start at the fastest measured schedules.
constexpr size_t kMeasuredSeeds = 4;
/// Added to a candidate's ln(latency) for each pick of this round that it resembles. Near twins cost
/// a trial each and teach the model little.
constexpr double kCrowding = 0.03;
constexpr size_t kShortlist = 400;
/// Seeds tend to meet at one real-valued optimum, whose nearest integers may be ragged or illegal. So each
/// point is also rounded after a random nudge of about this size in ln(knob), which reaches its neighbours.
constexpr double kDither = 0.35;

/// The model can misjudge a whole sketch, so each is timed this often whatever its rank.
constexpr size_t kFirstPicks = 2;
/// A sketch whose best is this many times the task's sits out most rounds.
constexpr double kLagging = 1.4;
constexpr size_t kRoundsBetweenSecondChances = 4;

/// 1 for equal schedules, falling as their knobs differ by ratio.
double resemblance(const Schedule& a, const Schedule& b) {
  if (a.sketch != b.sketch) return 0;
  double distance = 0;
  for (size_t k = 0; k < a.knobs.size(); ++k) {
    distance += std::abs(std::log(static_cast<double>(a.knobs[k]) / static_cast<double>(b.knobs[k])));
  }
  return std::exp(-distance / 2);
}

/// Adds to `picks` until there are `count`.
void pick(std::vector<Ranked> ranked, size_t count, std::vector<Schedule>& picks) {
  std::ranges::stable_sort(ranked, {}, &Ranked::cost);
  ranked.resize(std::min(ranked.size(), kShortlist));
  while (picks.size() < count && !ranked.empty()) {
    const auto best = std::ranges::min_element(ranked, {}, &Ranked::cost);
    const Schedule schedule = best->schedule;
    ranked.erase(best);
    if (std::ranges::find(picks, schedule) == picks.end()) picks.push_back(schedule);
    for (Ranked& other : ranked) other.cost += kCrowding * resemblance(other.schedule, schedule);
  }
}

}  // namespace

std::vector<Schedule> GradientPolicy::propose(size_t count) {
  std::vector<Ranked> ranked;
  std::vector<Schedule> picks;
  ++rounds_;
  for (size_t sketch = 0; sketch < space_.sketch_count(); ++sketch) {
    const History::Timings& timings = history().measured_in(sketch);
    const bool lags = timings.size() >= kFirstPicks &&
                      timings.begin()->first > kLagging * history().measured().begin()->first;
    if (lags && rounds_ % kRoundsBetweenSecondChances != 0) continue;
    const std::vector<Ranked> own = rank_new_points(space_, model_, history(), sketch, visit(sketch));
    ranked.insert(ranked.end(), own.begin(), own.end());
    if (timings.size() < kFirstPicks && picks.size() + kFirstPicks <= count / 2) {
      pick(own, picks.size() + kFirstPicks, picks);
    }
  }
  if (const std::optional<Schedule> leader = history().leader()) {
    const std::vector<KnobValues> around =
        neighbours_of(space_[leader->sketch].sketch().knobs, leader->knobs);
    pick(rank_new_points(space_, model_, history(), leader->sketch, around), picks.size() + count / 4, picks);
  }
  pick(std::move(ranked), count, picks);
  add_random_schedules(space_, history(), random_, count, picks);
  return picks;
}

Matrix GradientPolicy::seeds_for(size_t sketch) {
  const std::vector<Knob>& knobs = space_[sketch].sketch().knobs;
  std::vector<KnobValues> seeds;
  for (const auto& [latency, schedule] : history().measured_in(sketch)) {
    if (seeds.size() == kMeasuredSeeds) break;
    seeds.push_back(schedule.knobs);
  }
  if (seeds.empty()) seeds.push_back(preferred_knobs(knobs));
  while (seeds.size() < kSeeds) seeds.push_back(random_knobs(knobs, random_));
  return as_matrix(seeds, knobs.size());
}

std::vector<KnobValues> GradientPolicy::visit(size_t sketch) {
  const std::vector<Knob>& knobs = space_[sketch].sketch().knobs;
  std::set<KnobValues> rounded;
  std::normal_distribution<double> dither(0, kDither);
  for (const DescentStep& step : descend(space_[sketch], model_, seeds_for(sketch), descent_)) {
    for (size_t seed = 0; seed < step.knobs.rows(); ++seed) {
      std::vector<double> point(step.knobs.row(seed).begin(), step.knobs.row(seed).end());
      for (const Snap snap : {Snap::EvenSplits, Snap::Divisors}) {
        rounded.insert(round_knobs(knobs, point, snap));
      }
      for (double& value : point) value *= std::exp(dither(random_));
      rounded.insert(round_knobs(knobs, point, seed % 2 == 0 ? Snap::EvenSplits : Snap::Divisors));
    }
  }
  return {rounded.begin(), rounded.end()};
}

}  // namespace runnel
