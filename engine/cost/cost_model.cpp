#include "engine/cost/cost_model.h"

#include <algorithm>
#include <cmath>

#include "engine/features/features.h"

#include "engine/support/files.h"

namespace runnel {
namespace {

/// A refit takes this many steps for each new timing, within the bounds; a resumed session has many.
constexpr size_t kStepsForEachTiming = 3;
constexpr size_t kFewestSteps = 30;
constexpr size_t kMostSteps = 600;

/// Adds `weight` times the network's output to each prediction, and likewise its slopes.
void add_output(Network& network, double weight, const Matrix& candidates, std::vector<double>& predictions,
                Matrix* gradient) {
  const size_t count = candidates.rows();
  const size_t width = candidates.columns() - kFirstFeatureColumn;
  std::vector<float> features(count * width);
  for (size_t c = 0; c < count; ++c) {
    std::ranges::copy(candidates.row(c).subspan(kFirstFeatureColumn), &features[c * width]);
  }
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

std::vector<double> CostModel::predict_without_residual(const Matrix& candidates, Matrix* gradient) {
  if (gradient != nullptr) *gradient = Matrix(candidates.rows(), candidates.columns());
  std::vector<double> predictions(candidates.rows());
  for (size_t c = 0; c < candidates.rows(); ++c) {
    predictions[c] = candidates(c, kLogPriorColumn);
    if (gradient != nullptr) (*gradient)(c, kLogPriorColumn) = 1;
  }
  if (kind_ == CostModelKind::Analytic || predictions.empty() || candidates(0, kPretrainedColumn) == 0) {
    return predictions;
  }
  if (pretrained_.empty()) pretrained_ = load_ensemble(beside_executable("runnel-gpu.weights"));
  for (const std::unique_ptr<Network>& network : pretrained_) {
    add_output(*network, 1.0 / static_cast<double>(pretrained_.size()), candidates, predictions, gradient);
  }
  return predictions;
}

std::vector<double> CostModel::predict(const Matrix& candidates, Matrix* gradient) {
  std::vector<double> predictions = predict_without_residual(candidates, gradient);
  if (network_ && !predictions.empty()) add_output(*network_, 1, candidates, predictions, gradient);
  return predictions;
}

void CostModel::observe(const std::string& task, std::span<const double> candidate, double latency_ms) {
  if (kind_ == CostModelKind::Analytic) return;
  Matrix row(1, candidate.size());
  std::ranges::copy(candidate, row.row(0).begin());
  const double residual = std::log(latency_ms) - predict_without_residual(row, nullptr).front();
  examples_.push_back(
      {{candidate.begin() + kFirstFeatureColumn, candidate.end()}, static_cast<float>(residual), 1});
  origins_.push_back({task, latency_ms});
  double& fastest = fastest_ms_.try_emplace(task, latency_ms).first->second;
  fastest = std::min(fastest, latency_ms);
}

void CostModel::refit() {
  if (trained_on_ == examples_.size()) return;
  if (!network_) network_ = open_network(seed_);
  // The order among a task's fast schedules is what matters.
  for (size_t e = 0; e < examples_.size(); ++e) {
    examples_[e].weight =
        static_cast<float>(std::sqrt(fastest_ms_.at(origins_[e].task) / origins_[e].latency_ms));
  }
  const size_t steps =
      std::clamp((examples_.size() - trained_on_) * kStepsForEachTiming, kFewestSteps, kMostSteps);
  network_->train(examples_, static_cast<int>(steps));
  trained_on_ = examples_.size();
}

}  // namespace runnel
