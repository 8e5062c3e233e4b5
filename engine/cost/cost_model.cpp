#include "engine/cost/cost_model.h"

#include <algorithm>
#include <cmath>

#include "engine/features/features.h"
#include "engine/support/error.h"
#include "engine/support/files.h"

namespace runnel {
namespace {

/// A refit takes this many steps for each new timing, within the bounds; a resumed session has many.
constexpr size_t kStepsForEachTiming = 3;
constexpr size_t kFewestSteps = 30;
constexpr size_t kMostSteps = 600;
/// Beyond this, a new timing takes the place of a random one, so that a refit's time and memory stay level.
constexpr size_t kMostExamples = 8192;
/// Trees can predict a speed below zero.
constexpr double kLowestSpeed = 1e-3;

std::vector<float> features_of(const Matrix& candidates) {
  const size_t width = candidates.columns() - kFirstFeatureColumn;
  std::vector<float> features(candidates.rows() * width);
  for (size_t c = 0; c < candidates.rows(); ++c) {
    std::ranges::copy(candidates.row(c).subspan(kFirstFeatureColumn), &features[c * width]);
  }
  return features;
}

/// Adds `weight` times the network's output to each prediction, and likewise its slopes.
void add_output(Network& network, double weight, const Matrix& candidates, std::vector<double>& predictions,
                Matrix* gradient) {
  const size_t count = candidates.rows();
  const size_t width = candidates.columns() - kFirstFeatureColumn;
  const std::vector<float> features = features_of(candidates);
  std::vector<float> outputs(count);
  std::vector<float> slopes(gradient != nullptr ? features.size() : 0);
  network.evaluate(
      {features, static_cast<int64_t>(count), static_cast<int64_t>(width / feature_list().size())}, outputs,
      slopes);
  for (size_t c = 0; c < count; ++c) {
    predictions[c] += weight * outputs[c];
    for (size_t f = 0; gradient != nullptr && f < width; ++f) {
      (*gradient)(c, kFirstFeatureColumn + f) += weight * slopes[c * width + f];
    }
  }
}

}  // namespace

const Ensemble& CostModel::networks_for(Pretraining pretraining) {
  if (!own_networks_.empty()) return own_networks_;
  Ensemble& networks = shipped_[pretraining];
  if (networks.empty() && pretraining != Pretraining::None) {
    networks = load_ensemble(
        beside_executable(pretraining == Pretraining::Gpu ? "runnel-gpu.weights" : "runnel-cpu.weights"));
  }
  return networks;
}

std::vector<double> CostModel::predict_without_residual(const Matrix& candidates, Matrix* gradient) {
  if (gradient != nullptr) *gradient = Matrix(candidates.rows(), candidates.columns());
  std::vector<double> predictions(candidates.rows());
  if (!parts_.prior) return predictions;
  for (size_t c = 0; c < candidates.rows(); ++c) {
    predictions[c] = candidates(c, kLogPriorColumn);
    if (gradient != nullptr) (*gradient)(c, kLogPriorColumn) = 1;
  }
  if (kind_ != CostModelKind::Neural || !parts_.pretraining || predictions.empty()) return predictions;
  const Ensemble& networks = networks_for(static_cast<Pretraining>(candidates(0, kPretrainedColumn)));
  for (const std::unique_ptr<Network>& network : networks) {
    add_output(*network, 1.0 / static_cast<double>(networks.size()), candidates, predictions, gradient);
  }
  return predictions;
}

std::vector<double> CostModel::predict_by_trees(const Matrix& candidates) const {
  std::vector<double> speeds(candidates.rows(), 1);
  if (trees_) speeds = trees_->predict(features_of(candidates), candidates.rows());
  for (double& speed : speeds) speed = std::log(fastest_ms_.at(focus_) / std::max(speed, kLowestSpeed));
  return speeds;
}

std::vector<double> CostModel::predict(const Matrix& candidates, Matrix* gradient) {
  ensure(kind_ != CostModelKind::Xgboost || gradient == nullptr, "trees have no gradient");
  if (candidates.rows() == 0) return {};
  // Until the task has a timing, a relative speed names no latency.
  if (kind_ == CostModelKind::Xgboost && fastest_ms_.contains(focus_)) return predict_by_trees(candidates);
  std::vector<double> predictions = predict_without_residual(candidates, gradient);
  if (network_) add_output(*network_, 1, candidates, predictions, gradient);
  return predictions;
}

void CostModel::observe(const std::string& task, std::span<const double> candidate, double latency_ms,
                        double trust) {
  if (kind_ == CostModelKind::Analytic || !parts_.refits) return;
  Matrix row(1, candidate.size());
  std::ranges::copy(candidate, row.row(0).begin());
  const double residual = std::log(latency_ms) - predict_without_residual(row, nullptr).front();
  const size_t place = examples_.size() < kMostExamples ? examples_.size() : random_() % kMostExamples;
  examples_.resize(std::max(examples_.size(), place + 1));
  origins_.resize(examples_.size());
  examples_[place] = {features_of(row), static_cast<float>(residual), 1};
  origins_[place] = {task, latency_ms, trust};
  double& fastest = fastest_ms_.try_emplace(task, latency_ms).first->second;
  fastest = std::min(fastest, latency_ms);
  ++untrained_;
}

void CostModel::refit() {
  if (untrained_ == 0) return;
  const bool trees = kind_ == CostModelKind::Xgboost;
  // The order among a task's fast schedules is what matters.
  for (size_t e = 0; e < examples_.size(); ++e) {
    const double speed = fastest_ms_.at(origins_[e].task) / origins_[e].latency_ms;
    examples_[e].weight = static_cast<float>(origins_[e].trust * (trees ? speed : std::sqrt(speed)));
    if (trees) examples_[e].target = static_cast<float>(speed);
  }
  if (trees) {
    trees_.emplace(examples_, feature_list().size(), TreeSettings{});
  } else {
    if (!network_) network_ = open_network(seed_);
    network_->train(examples_,
                    static_cast<int>(std::clamp(untrained_ * kStepsForEachTiming, kFewestSteps, kMostSteps)));
  }
  untrained_ = 0;
}

}  // namespace runnel
