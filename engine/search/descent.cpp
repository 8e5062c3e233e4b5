#include "engine/search/descent.h"

#include <algorithm>
#include <numeric>

namespace runnel {
namespace {

/// Short memories: a run has few steps, and the penalty switches on and off.
constexpr double kMeanMemory = 0.7;
constexpr double kVarianceMemory = 0.9;
/// Keeps a penalty effective where the model is flat.
constexpr double kMinModelNorm = 0.02;

double norm(std::span<const double> values) {
  return std::sqrt(std::inner_product(values.begin(), values.end(), values.begin(), 0.0));
}

class Descent {
 public:
  Descent(const SketchSpace& space, const CostModel& model, const Matrix& seeds,
          const DescentSettings& settings)
      : space_(space),
        model_(model),
        settings_(settings),
        seeds_(seeds.rows()),
        knobs_(seeds.columns()),
        position_(seeds_, knobs_),
        mean_(seeds_, knobs_),
        variance_(seeds_, knobs_) {
    for (size_t s = 0; s < seeds_; ++s) {
      for (size_t k = 0; k < knobs_; ++k) position_(s, k) = std::log(seeds(s, k));
    }
  }

  DescentStep step(int number) {
    const double progress = static_cast<double>(number) / settings_.steps;
    model_trace_.sharpness = limits_trace_.sharpness = settings_.smooths ? settings_.sharpness_at(number) : 0;
    DescentStep state{Matrix(seeds_, knobs_), std::vector<double>(seeds_), std::vector<double>(seeds_)};
    for (size_t s = 0; s < seeds_; ++s) {
      for (size_t k = 0; k < knobs_; ++k) state.knobs(s, k) = std::exp(position_(s, k));
    }
    Matrix gradient(seeds_, knobs_);
    for (const SizeValues& sizes : settings_.sizes) add_cost(sizes, state, gradient);
    add_penalty(state, gradient);
    move(gradient, number + 1, progress < 0.5 ? settings_.early_rate : settings_.late_rate);
    return state;
  }

 private:
  /// The chain rule joins the two halves: the model's derivatives by the features weight the tape's outputs.
  void add_cost(const SizeValues& sizes, DescentStep& state, Matrix& gradient) {
    const auto count = static_cast<double>(settings_.sizes.size());
    const Matrix rows = space_.model_tape().forward(space_.with_sizes(state.knobs, sizes), model_trace_);
    Matrix by_feature;
    const std::vector<double> costs = model_.predict(rows, &by_feature);
    const Matrix by_knob = space_.model_tape().backward(model_trace_, by_feature);
    for (size_t s = 0; s < seeds_; ++s) {
      state.cost[s] += costs[s] / count;
      for (size_t k = 0; k < knobs_; ++k) gradient(s, k) += by_knob(s, k) * state.knobs(s, k) / count;
    }
  }

  void add_penalty(DescentStep& state, Matrix& gradient) {
    Matrix weights =
        space_.limits_tape().forward(space_.with_sizes(state.knobs, settings_.sizes.back()), limits_trace_);
    for (size_t s = 0; s < seeds_; ++s) {
      for (double& excess : weights.row(s)) {
        excess = std::max(excess, 0.0);
        state.penalty[s] += excess * excess;
      }
    }
    Matrix penalty = space_.limits_tape().backward(limits_trace_, weights);
    for (size_t s = 0; s < seeds_; ++s) {
      for (size_t k = 0; k < knobs_; ++k) penalty(s, k) *= state.knobs(s, k);
      const double penalty_norm = norm(penalty.row(s).first(knobs_));
      if (penalty_norm == 0) continue;
      const double scale =
          settings_.penalty_ratio * std::max(norm(gradient.row(s)), kMinModelNorm) / penalty_norm;
      for (size_t k = 0; k < knobs_; ++k) gradient(s, k) += scale * penalty(s, k);
    }
  }

  void move(const Matrix& gradient, int count, double rate) {
    const double size =
        rate * std::sqrt(1 - std::pow(kVarianceMemory, count)) / (1 - std::pow(kMeanMemory, count));
    for (size_t k = 0; k < knobs_; ++k) {
      const Knob& knob = space_.sketch().knobs[k];
      if (settings_.locked.contains(knob.name)) continue;
      const double lowest = knob.only.empty() ? 0 : std::log(static_cast<double>(knob.only.front()));
      const double highest = std::log(static_cast<double>(std::min(knob.units, knob.largest)));
      for (size_t s = 0; s < seeds_; ++s) {
        const double value = std::exp(position_(s, k));
        const double derivative =
            std::isfinite(gradient(s, k)) ? gradient(s, k) / (settings_.steps_in_logarithms ? 1 : value) : 0;
        mean_(s, k) = std::lerp(derivative, mean_(s, k), kMeanMemory);
        variance_(s, k) = std::lerp(derivative * derivative, variance_(s, k), kVarianceMemory);
        const double fall = size * mean_(s, k) / (std::sqrt(variance_(s, k)) + 1e-8);
        const double moved =
            settings_.steps_in_logarithms ? position_(s, k) - fall : std::log(std::max(value - fall, 1.0));
        position_(s, k) = std::clamp(moved, lowest, highest);
      }
    }
  }

  const SketchSpace& space_;
  const CostModel& model_;
  const DescentSettings& settings_;
  size_t seeds_;
  size_t knobs_;
  Matrix position_;  ///< ln(knob)
  Matrix mean_;
  Matrix variance_;
  Tape::Trace model_trace_, limits_trace_;
};

}  // namespace

std::vector<DescentStep> descend(const SketchSpace& space, const CostModel& model, const Matrix& seeds,
                                 const DescentSettings& settings) {
  Descent descent(space, model, seeds, settings);
  std::vector<DescentStep> path;
  for (int number = 0; number <= settings.steps; ++number) {
    path.push_back(descent.step(number));
    if (!settings.follows_gradient || (settings.is_late && settings.is_late())) break;
  }
  return path;
}

std::vector<Knob> with_locks(std::vector<Knob> knobs, const KnobValues& values,
                             const std::set<std::string>& locked) {
  for (size_t k = 0; k < knobs.size(); ++k) {
    if (locked.contains(knobs[k].name)) knobs[k].only = {values[k]};
  }
  return knobs;
}

std::vector<int> kept_steps(size_t count) {
  constexpr int kAllKept = 4;
  std::vector<int> numbers;
  for (int step = 0; std::cmp_less(step, count); step += step < kAllKept ? 1 : 2) numbers.push_back(step);
  return numbers;
}

std::vector<DescentPath> thinned(const std::vector<DescentStep>& steps) {
  std::vector<DescentPath> paths;
  for (size_t seed = 0; seed < steps.front().knobs.rows(); ++seed) {
    DescentPath& path = paths.emplace_back();
    for (const int step : kept_steps(steps.size())) {
      std::vector<double>& point = path.emplace_back();
      for (const double knob : steps[step].knobs.row(seed)) point.push_back(std::round(knob * 100) / 100);
    }
  }
  return paths;
}

}  // namespace runnel
