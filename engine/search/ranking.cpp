#include "engine/search/ranking.h"

#include <algorithm>
#include <cmath>

namespace runnel {

std::vector<double> predict_schedules(const SearchSpace& space, const CostModel& model,
                                      const std::vector<Schedule>& schedules) {
  std::vector<double> costs(schedules.size());
  for (size_t sketch = 0; sketch < space.sketch_count(); ++sketch) {
    std::vector<size_t> positions;
    std::vector<KnobValues> points;
    for (size_t s = 0; s < schedules.size(); ++s) {
      if (schedules[s].sketch != sketch) continue;
      positions.push_back(s);
      points.push_back(schedules[s].knobs);
    }
    if (points.empty()) continue;
    const std::vector<double> predicted = space[sketch].predict(model, points, space.sizes());
    for (size_t p = 0; p < points.size(); ++p) costs[positions[p]] = predicted[p];
  }
  return costs;
}

std::vector<Ranked> rank_new_points(const SearchSpace& space, CostModel& model, const History& history,
                                    size_t sketch, std::vector<KnobValues> points) {
  std::ranges::sort(points);
  points.erase(std::ranges::unique(points).begin(), points.end());
  const std::vector<double> excess = space[sketch].excess(points);
  std::vector<Schedule> fresh;
  for (size_t p = 0; p < points.size(); ++p) {
    Schedule schedule{sketch, std::move(points[p])};
    if (excess[p] == 0 && !history.contains(schedule)) fresh.push_back(std::move(schedule));
  }
  const std::vector<double> costs = predict_schedules(space, model, fresh);
  std::vector<Ranked> ranked;
  for (size_t s = 0; s < fresh.size(); ++s) {
    if (std::isfinite(costs[s])) ranked.push_back({costs[s], std::move(fresh[s])});
  }
  std::ranges::stable_sort(ranked, {}, &Ranked::cost);
  return ranked;
}

void merge_into(std::vector<Ranked>& ranked, std::vector<Ranked> more) {
  const auto key = [](const Ranked& point) { return std::tie(point.cost, point.schedule); };
  const auto added =
      ranked.insert(ranked.end(), std::move_iterator(more.begin()), std::move_iterator(more.end()));
  std::ranges::inplace_merge(ranked, added, {}, key);
  ranked.erase(std::ranges::unique(ranked, {}, &Ranked::schedule).begin(), ranked.end());
}

std::vector<Schedule> cheapest(std::vector<Ranked> ranked, size_t count) {
  std::ranges::stable_sort(ranked, {}, &Ranked::cost);
  std::vector<Schedule> picks(std::min(count, ranked.size()));
  for (size_t p = 0; p < picks.size(); ++p) picks[p] = std::move(ranked[p].schedule);
  return picks;
}

}  // namespace runnel
