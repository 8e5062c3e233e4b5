#include "engine/cost/cost_model.h"

#include <algorithm>
#include <cmath>

#include "engine/cost/trainer.h"
#include "engine/features/features.h"
#include "engine/support/error.h"
#include "engine/support/files.h"

namespace runnel {
namespace {

/// A refit takes this many steps for each new timing, within the bounds; a resumed session has many.
constexpr size_t kStepsForEachTiming = 2;
constexpr size_t kMinSteps = 24;
constexpr size_t kMaxSteps = 600;
constexpr double kRefitRate = 5e-3;
/// Fewer teach a network too little to be worth the time that LibTorch takes to load.
constexpr size_t kMinExamples = 40;
/// Beyond this, a new timing takes the place of a random one, so that a refit's time and memory stay level.
constexpr size_t kMaxExamples = 8192;
/// Most statements have less than this share of a kernel's time, and correcting them would not turn a
/// descent.
constexpr double kNegligibleInDescent = 0.01;
/// Trees can predict a speed below zero.
constexpr double kMinSpeed = 1e-3;

const Ensemble& shipped_networks(Pretraining pretraining) {
  if (pretraining == Pretraining::Gpu) {
    static const Ensemble gpu = load_ensemble(beside_executable("runnel-gpu.weights"));
    return gpu;
  }
  if (pretraining == Pretraining::Cpu) {
    static const Ensemble cpu = load_ensemble(beside_executable("runnel-cpu.weights"));
    return cpu;
  }
  static const Ensemble none;
  return none;
}

/// Adds the networks' mean output to each prediction, and likewise its gradient.
void add_outputs(std::span<const Network> networks, const Matrix& candidates,
                 std::vector<double>& predictions, Matrix* gradient) {
  const auto count = static_cast<double>(networks.size());
  std::vector<double> by_feature(gradient != nullptr ? candidates.columns() - kFirstFeatureColumn : 0);
  for (const Network& network : networks) {
    for (size_t c = 0; c < candidates.rows(); ++c) {
      predictions[c] += network.evaluate(candidates.row(c).subspan(kFirstFeatureColumn), by_feature,
                                         gradient != nullptr ? kNegligibleInDescent : 0) /
                        count;
      for (size_t f = 0; f < by_feature.size(); ++f)
        (*gradient)(c, kFirstFeatureColumn + f) += by_feature[f] / count;
    }
  }
}

/// A correction may take time away only from what lies above the device's peak rates. The parts add up as
/// fourth powers, so a prediction that is far from that bound hardly changes.
void keep_above_least(const Matrix& candidates, std::vector<double>& predictions, Matrix* gradient) {
  for (size_t c = 0; c < candidates.rows(); ++c) {
    const double least = candidates(c, kLeastShareColumn), prior = candidates(c, kLogPriorColumn);
    if (least == 0 || predictions[c] >= prior) continue;
    const double factor = std::exp(4 * (predictions[c] - prior)), fixed = std::pow(least, 4);
    const double sum = fixed + (1 - fixed) * factor;
    predictions[c] = prior + std::log(sum) / 4;
    if (gradient == nullptr) continue;
    for (double& slope : gradient->row(c).subspan(kFirstFeatureColumn)) slope *= (1 - fixed) * factor / sum;
    (*gradient)(c, kLeastShareColumn) = fixed / least * (1 - factor) / sum;
  }
}

/// Gives the features that come from the prior one value in every statement of every candidate.
void level_prior_features(Matrix& rows, double share) {
  for (size_t c = 0; c < rows.rows(); ++c) {
    for (size_t at = kFirstFeatureColumn + share_feature(); at < rows.columns();
         at += feature_list().size()) {
      std::ranges::fill(rows.row(c).subspan(at, kPriorFeatures), share);
    }
  }
}

Matrix without_prior(Matrix candidates) {
  const size_t statements = candidates.columns() / feature_list().size();
  level_prior_features(candidates, std::log1p(1 / static_cast<double>(statements)));
  return candidates;
}

}  // namespace

NetworkExample example_of(std::span<const double> candidate, double target, size_t group) {
  return {{candidate.begin() + kFirstFeatureColumn, candidate.end()}, static_cast<float>(target), 1, group};
}

float weight_by_speed(double latency_ms, double fastest_ms) {
  return static_cast<float>(std::sqrt(fastest_ms / latency_ms));
}

std::vector<double> CostModel::predict_without_residual(const Matrix& candidates, Matrix* gradient) const {
  if (gradient != nullptr) *gradient = Matrix(candidates.rows(), candidates.columns());
  std::vector<double> predictions(candidates.rows());
  if (!parts_.prior) return predictions;
  for (size_t c = 0; c < candidates.rows(); ++c) {
    predictions[c] = candidates(c, kLogPriorColumn);
    if (gradient != nullptr) (*gradient)(c, kLogPriorColumn) = 1;
  }
  if (kind_ != CostModelKind::Neural || !parts_.pretraining) return predictions;
  const auto pretraining = static_cast<Pretraining>(candidates(0, kPretrainedColumn));
  add_outputs(own_networks_.empty() ? shipped_networks(pretraining) : own_networks_, candidates, predictions,
              gradient);
  keep_above_least(candidates, predictions, gradient);
  return predictions;
}

std::vector<double> CostModel::predict_by_trees(const Matrix& candidates) const {
  std::vector<double> speeds(candidates.rows(), 1);
  if (trees_) {
    std::vector<float> features;
    for (size_t c = 0; c < candidates.rows(); ++c) {
      features.insert(features.end(), candidates.row(c).begin() + kFirstFeatureColumn,
                      candidates.row(c).end());
    }
    speeds = trees_->predict(features, candidates.rows());
  }
  for (double& speed : speeds) speed = std::log(fastest_ms_[groups_.at(focus_)] / std::max(speed, kMinSpeed));
  return speeds;
}

std::vector<double> CostModel::predict(const Matrix& candidates, Matrix* gradient) const {
  ensure(kind_ != CostModelKind::Xgboost || gradient == nullptr, "trees have no gradient");
  if (candidates.rows() == 0) return {};
  *evaluations_ += candidates.rows();
  // Until the task has a timing, a relative speed names no latency.
  if (kind_ == CostModelKind::Xgboost && groups_.contains(focus_)) return predict_by_trees(candidates);
  std::vector<double> predictions = predict_without_residual(candidates, gradient);
  if (parts_.prior) {
    add_outputs(residual_, candidates, predictions, gradient);
  } else {
    add_outputs(residual_, without_prior(candidates), predictions, gradient);
    if (gradient != nullptr) level_prior_features(*gradient, 0);
  }
  return predictions;
}

void CostModel::observe(const std::string& task, std::span<const double> candidate, double latency_ms,
                        double trust) {
  if (kind_ == CostModelKind::Analytic || !parts_.refits) return;
  const Matrix row = parts_.prior ? Matrix(candidate) : without_prior(Matrix(candidate));
  const size_t group = groups_.try_emplace(task, groups_.size()).first->second;
  fastest_ms_.resize(groups_.size(), INFINITY);
  fastest_ms_[group] = std::min(fastest_ms_[group], latency_ms);

  const size_t place = examples_.size() < kMaxExamples ? examples_.size() : random_() % kMaxExamples;
  examples_.resize(std::max(examples_.size(), place + 1));
  origins_.resize(examples_.size());
  examples_[place] =
      example_of(row.row(0), std::log(latency_ms) - predict_without_residual(row, nullptr).front(), group);
  origins_[place] = {latency_ms, trust};
  ++untrained_;
}

bool CostModel::refit(const std::function<bool()>& is_late) {
  const bool trees = kind_ == CostModelKind::Xgboost;
  // Without the prior, even a few timings are all that the model has.
  if (untrained_ == 0 || (!trees && parts_.prior && examples_.size() < kMinExamples)) return false;
  for (size_t e = 0; e < examples_.size(); ++e) {
    NetworkExample& example = examples_[e];
    const auto [latency_ms, trust] = origins_[e];
    if (trees) example.target = static_cast<float>(fastest_ms_[example.group] / latency_ms);
    example.weight = static_cast<float>(trust) *
                     (trees ? example.target : weight_by_speed(latency_ms, fastest_ms_[example.group]));
  }
  if (trees) {
    trees_.emplace(examples_, feature_list().size(), TreeSettings{});
  } else {
    if (!trainer_) trainer_ = std::make_unique<Trainer>(seed_);
    const size_t steps = std::clamp(untrained_ * kStepsForEachTiming, kMinSteps, kMaxSteps);
    std::vector<float> weights = trainer_->train(
        examples_,
        {.steps = static_cast<int>(steps), .level_weight = 1, .rate = kRefitRate, .is_late = is_late});
    if (weights.empty()) {
      // The next trainer starts from nothing, so every timing is new to it.
      trainer_.reset();
      untrained_ = examples_.size();
      return false;
    }
    residual_ = {Network(std::move(weights))};
  }
  untrained_ = 0;
  return !trees;
}

}  // namespace runnel
