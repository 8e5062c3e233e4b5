#pragma once

#include "engine/cost/cost_model.h"
#include "engine/search/space.h"

#include <algorithm>
#include <cmath>

namespace runnel {

struct DescentSettings {
  int steps = 20;
  double early_rate = 0.4;
  double late_rate = 0.2;  ///< For the second half of the steps.
  double first_sharpness = 3;
  double last_sharpness = 10;
  /// The penalty's gradient is scaled to this multiple of the model's.
  double penalty_ratio = 5;

  std::set<std::string> locked{};     ///< Knobs that keep their seeds' values.
  std::vector<SizeValues> sizes{{}};  ///< It minimises the mean of the predicted ln(ms) at these.

  // An ablation turns these off.
  bool smooths = true;
  bool steps_in_logarithms = true;
  bool follows_gradient = true;  ///< Otherwise the seeds stay where they are.
  bool climbs = true;            ///< From the best point that a search has found, on the exact cost.

  std::function<bool()> is_late{};  ///< If it says so, the descent ends early.

  double sharpness_at(int step) const {
    return first_sharpness *
           std::pow(last_sharpness / first_sharpness, std::min(static_cast<double>(step) / steps, 1.0));
  }
};

/// The state of every seed at one step.
struct DescentStep {
  Matrix knobs;                 ///< Real-valued, one row for each seed.
  std::vector<double> cost;     ///< Predicted ln(ms), from the smoothed features.
  std::vector<double> penalty;  ///< The sum of max(ln(used / allowed), 0)^2.
};

/// Runs Adam on the logarithms of the knobs, from all `seeds` as one batch, through the smoothed
/// features and the cost model. Returns every step, the seeds themselves first.
std::vector<DescentStep> descend(const SketchSpace& space, const CostModel& model, const Matrix& seeds,
                                 const DescentSettings& settings = {});

/// `knobs`, in which each locked one has its present value as its only choice.
std::vector<Knob> with_locks(std::vector<Knob> knobs, const KnobValues& values,
                             const std::set<std::string>& locked);

/// Where one seed of a descent went: its real-valued knobs at some of the steps.
using DescentPath = std::vector<std::vector<double>>;
/// The numbers of the steps that are kept of so many: the first few, which go furthest, and then every
/// second.
std::vector<int> kept_steps(size_t count);
/// Enough of a descent to replay it: those steps of each seed, to two decimals.
std::vector<DescentPath> thinned(const std::vector<DescentStep>& steps);

}  // namespace runnel
