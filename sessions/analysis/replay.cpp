#include "sessions/analysis/replay.h"

#include <cmath>

#include "engine/search/descent.h"

namespace runnel {

std::vector<ReplayStep> replay_seed(const Subject& subject, const Descent& descent, size_t seed) {
  constexpr int kStepsApartInOlderLogs = 4;
  const SketchSpace& space = subject.sketch_space();
  const DescentSettings settings;
  std::vector<ReplayStep> steps;
  for (const std::vector<double>& point : descent.paths.at(seed)) {
    const size_t at = steps.size();
    const int number =
        at < descent.steps.size() ? descent.steps[at] : kStepsApartInOlderLogs * static_cast<int>(at);
    Tape::Trace trace{settings.sharpness_at(number)};
    const Matrix excesses =
        space.limits_tape().forward(space.with_sizes(Matrix(point), subject.sizes), trace);
    ReplayStep step{number, point, std::exp(subject.smoothed_costs(Matrix(point), trace.sharpness).front())};
    std::map<std::string, double> penalties;
    for (size_t c = 0; c < excesses.columns(); ++c) {
      const double excess = excesses(0, c);
      if (excess > 0)
        penalties[c < space.constraints().size() ? space.constraints()[c].name : "room on an axis"] +=
            excess * excess;
    }
    step.penalties.assign(penalties.begin(), penalties.end());
    Subject whole = subject;
    whole.schedule.knobs = step.rounded = round_knobs(subject.knobs(), point, Snap::EvenSplits);
    if (space.is_legal(step.rounded)) step.rounded_ms = whole.predicted_ms();
    steps.push_back(std::move(step));
  }
  return steps;
}

double distance_between(const Descent& descent, const std::vector<double>& point, const Trial& trial) {
  double distance = trial.sketch == descent.sketch ? 0 : HUGE_VAL;
  for (size_t k = 0; k < point.size(); ++k) {
    const auto value = trial.knobs.find(descent.names[k]);
    distance += value == trial.knobs.end()
                    ? HUGE_VAL
                    : std::abs(std::log(static_cast<double>(value->second) / point[k]));
  }
  return distance;
}

}  // namespace runnel
