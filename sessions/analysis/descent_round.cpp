#include "sessions/analysis/descent_round.h"

#include <algorithm>
#include <cmath>

#include "engine/search/descent.h"

namespace runnel {

std::map<size_t, const Descent*> descents_through(const TaskProgress& progress, const Sketch& sketch) {
  const std::vector<std::string> names = sketch.knob_names();
  std::map<size_t, const Descent*> found;
  for (const auto& [round, descent] : progress.descents) {
    if (descent.sketch == sketch.name && descent.names == names && !descent.paths.empty())
      found[round] = &descent;
  }
  return found;
}

std::vector<KeptStep> steps_of(const Subject& subject, const Descent& descent) {
  constexpr int kStepsApartInOlderLogs = 4;
  size_t longest = 0;
  for (const DescentPath& path : descent.paths) longest = std::max(longest, path.size());
  std::vector<KeptStep> steps;
  for (size_t at = 0; at < longest; ++at) {
    Matrix points(descent.paths.size(), descent.names.size());
    for (size_t seed = 0; seed < points.rows(); ++seed) {
      const DescentPath& path = descent.paths[seed];
      std::ranges::copy(path[std::min(at, path.size() - 1)], points.row(seed).begin());
    }
    const int number =
        at < descent.steps.size() ? descent.steps[at] : kStepsApartInOlderLogs * static_cast<int>(at);
    const std::vector<double> costs = subject.smoothed_costs(points, DescentSettings{}.sharpness_at(number));
    const auto [lowest, highest] = std::ranges::minmax(costs);
    steps.push_back({number, {std::exp(lowest), std::exp(highest)}});
  }
  return steps;
}

}  // namespace runnel
