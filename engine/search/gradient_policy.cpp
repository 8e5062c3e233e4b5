#include <algorithm>
#include <cmath>
#include <numeric>

#include "engine/search/policy.h"
#include "engine/support/hash.h"
#include "engine/support/parallel.h"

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

/// The best by prediction, which open a round.
constexpr size_t kFavourites = 2;
/// The model can misjudge a whole sketch, so each is timed this often whatever its rank.
constexpr size_t kFirstPicks = 2;
/// A sketch whose best is this many times the task's sits out most rounds.
constexpr double kLagging = 1.4;
constexpr size_t kRoundsBetweenSecondChances = 4;

/// The model cannot learn that it is wrong about ground that it never proposes. So after the first round,
/// half of the picks are by a model that is tilted at random, by about this much for each unit of ln(knob).
constexpr double kTilt = 0.15;

/// 1 for equal schedules, falling as their knobs differ by ratio.
double resemblance(const Schedule& a, const Schedule& b) {
  if (a.sketch != b.sketch) return 0;
  double distance = 0;
  for (size_t k = 0; k < a.knobs.size(); ++k) {
    distance += std::abs(std::log(static_cast<double>(a.knobs[k]) / static_cast<double>(b.knobs[k])));
  }
  return std::exp(-distance / 2);
}

std::vector<Ranked> shortlist(std::vector<Ranked> ranked) {
  std::ranges::stable_sort(ranked, {}, &Ranked::cost);
  ranked.resize(std::min(ranked.size(), kShortlist));
  return ranked;
}

/// Adds to `picks` until there are `count`.
void pick(std::vector<Ranked> ranked, size_t count, std::vector<Schedule>& picks) {
  while (picks.size() < count && !ranked.empty()) {
    const auto best = std::ranges::min_element(ranked, {}, &Ranked::cost);
    const Schedule schedule = best->schedule;
    ranked.erase(best);
    if (std::ranges::find(picks, schedule) == picks.end()) picks.push_back(schedule);
    for (Ranked& other : ranked) other.cost += kCrowding * resemblance(other.schedule, schedule);
  }
}

/// Adds the best of one sketch's points under a new tilt, unless it is among the `picks`.
void pick_tilted(const std::vector<Ranked>& ranked, std::mt19937_64& random, std::vector<Schedule>& picks) {
  if (ranked.empty()) return;
  std::normal_distribution<double> slope(0, kTilt);
  std::vector<double> tilt(ranked.front().schedule.knobs.size());
  for (double& each : tilt) each = slope(random);
  std::vector<double> costs(ranked.size());
  std::ranges::transform(ranked, costs.begin(), [&](const Ranked& point) {
    return std::inner_product(
        tilt.begin(), tilt.end(), point.schedule.knobs.begin(), point.cost, std::plus{},
        [](double each, int64_t knob) { return each * std::log(static_cast<double>(knob)); });
  });
  const Schedule& best =
      ranked[static_cast<size_t>(std::ranges::min_element(costs) - costs.begin())].schedule;
  if (std::ranges::find(picks, best) == picks.end()) picks.push_back(best);
}

/// Descends through each sketch's smoothed features, rounds every point on the way, and proposes
/// those that the cost model ranks best on their exact features. A quarter of a round goes to the
/// leader's own neighbours.
class GradientPolicy final : public Policy {
 public:
  using Policy::Policy;
  std::optional<size_t> first_round_size() const override { return 4; }

  // The picks are timed in order, so the likeliest winners come first.
  std::vector<Schedule> propose(size_t count) override {
    ++rounds_;
    const std::vector<size_t> sketches = sketches_in_play();
    const uint64_t seed = random_();
    std::vector<std::vector<Ranked>> found(sketches.size());
    paths_.clear();
    for (const size_t sketch : sketches) paths_[sketch] = {};
    for_each_on_all_cores(sketches.size(), [&](size_t s) {
      found[s] = rank_new_points(space_, model_, history(), sketches[s],
                                 visit(sketches[s], hash_combine(seed, s), paths_.at(sketches[s])));
    });
    std::vector<Ranked> ranked;
    std::vector<Ranked> unproven;
    for (const std::vector<Ranked>& own : found) {
      ranked.insert(ranked.end(), own.begin(), own.end());
      if (!own.empty() && history().measured_in(own.front().schedule.sketch).size() < kFirstPicks) {
        unproven.push_back(own.front());
      }
    }
    ranked = shortlist(std::move(ranked));
    std::vector<Schedule> picks;
    pick(ranked, std::min(count, kFavourites), picks);
    pick(std::move(unproven), count / 2, picks);
    if (const std::optional<Schedule> leader = history().leader();
        leader && history().measured().size() > 1) {
      const std::vector<KnobValues> around =
          neighbours_of(space_[leader->sketch].sketch().knobs, leader->knobs);
      pick(rank_new_points(space_, model_, history(), leader->sketch, around), picks.size() + count / 4,
           picks);
    }
    for (size_t turn = 0; rounds_ > 1 && turn < count / 2 && picks.size() < count; ++turn) {
      pick_tilted(found[random_() % found.size()], random_, picks);
    }
    pick(std::move(ranked), count, picks);
    add_random_schedules(count, picks);
    return picks;
  }

 private:
  std::vector<size_t> sketches_in_play() const {
    std::vector<size_t> sketches;
    for (size_t sketch = 0; sketch < space_.sketch_count(); ++sketch) {
      const History::Timings& timings = history().measured_in(sketch);
      const bool lags =
          !timings.empty() && timings.begin()->first > kLagging * history().measured().begin()->first;
      if (!lags || rounds_ == 1 || rounds_ % kRoundsBetweenSecondChances == 0) sketches.push_back(sketch);
    }
    return sketches;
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
    std::set<KnobValues> rounded;
    std::normal_distribution<double> dither(0, kDither);
    // Nothing is timed while the first descent runs, so it is brief.
    DescentSettings settings = descent_;
    if (rounds_ == 1) settings.steps /= 2;
    settings.is_late = [this] { return is_late(); };
    const std::vector<DescentStep> steps =
        descend(space_[sketch], model_, seeds_for(sketch, random), settings);
    paths = thinned(steps);
    for (const DescentStep& step : steps) {
      for (size_t row = 0; row < step.knobs.rows(); ++row) {
        std::vector<double> point(step.knobs.row(row).begin(), step.knobs.row(row).end());
        for (const Snap snap : {Snap::EvenSplits, Snap::Divisors}) {
          rounded.insert(round_knobs(knobs, point, snap));
        }
        for (double& value : point) value *= std::exp(dither(random));
        rounded.insert(round_knobs(knobs, point, row % 2 == 0 ? Snap::EvenSplits : Snap::Divisors));
      }
    }
    return {rounded.begin(), rounded.end()};
  }

  size_t rounds_ = 0;
};

}  // namespace

std::unique_ptr<Policy> gradient_policy(const PolicyInputs& inputs) {
  return std::make_unique<GradientPolicy>(inputs);
}

}  // namespace runnel
