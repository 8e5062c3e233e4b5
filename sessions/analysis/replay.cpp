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
    std::vector<double> position(point.size());
    std::ranges::transform(point, position.begin(), [](double knob) { return std::log(knob); });
    position.push_back(settings.sharpness_at(number));
    const Matrix outputs = space.smooth_tape().forward(space.with_sizes(Matrix(position), subject.sizes));
    const std::span<const double> row = outputs.row(0);
    ReplayStep step{number, point, std::exp(subject.smoothed_costs(Matrix(position)).front())};
    std::map<std::string, double> penalties;
    for (size_t c = 0; space.model_width() + c < row.size(); ++c) {
      const double excess = row[space.model_width() + c];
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
