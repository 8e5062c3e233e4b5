#include "engine/search/guided_policy.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "engine/support/parallel.h"

namespace runnel {
namespace {

/// Added to a candidate's ln(latency) for each pick of this round that it resembles. Near twins cost
/// a trial each and teach the model little.
constexpr double kCrowding = 0.03;
constexpr size_t kShortlist = 400;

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

}  // namespace

// The picks are timed in order, so the likeliest winners come first. A quarter of a round goes to the
// leader's own neighbours.
std::vector<Schedule> GuidedPolicy::propose(size_t count) {
  ++rounds_;
  const std::vector<size_t> sketches = sketches_in_play();
  std::vector<std::vector<Ranked>> found = search(sketches);
  const auto climb_in = [&](size_t s) { climb(sketches[s], found[s]); };
  if (descent_.climbs && model_.serves_threads()) for_each_on_all_cores(sketches.size(), climb_in);
  for (size_t s = 0; descent_.climbs && !model_.serves_threads() && s < sketches.size(); ++s) climb_in(s);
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
  if (const std::optional<Schedule> leader = history().leader(); leader && history().measured().size() > 1) {
    const std::vector<KnobValues> around =
        neighbours_of(space_[leader->sketch].sketch().knobs, leader->knobs);
    pick(rank_new_points(space_, model_, history(), leader->sketch, around), picks.size() + count / 4, picks);
  }
  for (size_t turn = 0; rounds_ > 1 && turn < count / 2 && picks.size() < count; ++turn) {
    pick_tilted(found[random_() % found.size()], random_, picks);
  }
  pick(std::move(ranked), count, picks);
  add_random_schedules(count, picks);
  return picks;
}

// A smoothed cost does not see which tiles divide, and a mutation seldom hits the one step that helps. So the
// best point moves to its best neighbour, or makes all the moves that gain at once, for as long as that
// helps.
void GuidedPolicy::climb(size_t sketch, std::vector<Ranked>& ranked) const {
  const std::vector<Knob>& knobs = space_[sketch].sketch().knobs;
  const auto add = [&](std::vector<KnobValues> points) {
    std::vector<Ranked> fresh = rank_new_points(space_, model_, history(), sketch, std::move(points));
    merge_into(ranked, fresh);
    return fresh;
  };
  ranked = shortlist(std::move(ranked));
  for (double cost = INFINITY; !ranked.empty() && ranked.front().cost < cost && !is_late();) {
    const KnobValues centre = ranked.front().schedule.knobs;
    cost = ranked.front().cost;
    std::vector<double> moved(centre.begin(), centre.end());
    std::vector<KnobValues> combined;
    for (const Ranked& neighbour : add(neighbours_of(knobs, centre))) {
      if (neighbour.cost >= cost) break;
      for (size_t k = 0; k < knobs.size(); ++k) {
        if (moved[k] == static_cast<double>(centre[k]))
          moved[k] = static_cast<double>(neighbour.schedule.knobs[k]);
      }
      combined.push_back(round_knobs(knobs, moved, Snap::EvenSplits));
    }
    add(std::move(combined));
  }
}

std::vector<size_t> GuidedPolicy::sketches_in_play() const {
  std::vector<size_t> sketches;
  for (size_t sketch = 0; sketch < space_.sketch_count(); ++sketch) {
    const History::Timings& timings = history().measured_in(sketch);
    const bool lags =
        !timings.empty() && timings.begin()->first > kLagging * history().measured().begin()->first;
    if (!lags || rounds_ == 1 || rounds_ % kRoundsBetweenSecondChances == 0) sketches.push_back(sketch);
  }
  return sketches;
}

}  // namespace runnel
