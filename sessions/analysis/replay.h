#pragma once

#include "sessions/analysis/subject.h"

/// One seed of a logged descent, step by step. The log has only the knobs, so the costs are by the subject's
/// model.
namespace runnel {

struct ReplayStep {
  int number;
  std::vector<double> knobs;
  double cost_ms;  ///< From the smoothed features, at that step's sharpness.
  std::vector<std::pair<std::string, double>> penalties{};  ///< Of the limits that it breaks.
  KnobValues rounded{};
  std::optional<double> rounded_ms{};  ///< From the exact features, if it is legal.
};

/// `descent` must be of the subject's sketch.
std::vector<ReplayStep> replay_seed(const Subject& subject, const Descent& descent, size_t seed);

/// The sum of the differences in ln(knob) between a point of a descent and a trial of its sketch.
double distance_between(const Descent& descent, const std::vector<double>& point, const Trial& trial);

}  // namespace runnel
