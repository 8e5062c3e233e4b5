#include "engine/cost/cost_model.h"

#include <dlfcn.h>
#include <fmt/core.h>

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

std::unique_ptr<Network> open_network(uint64_t seed) {
  // Local symbols keep LibTorch's own dependencies apart from ours. The module is never closed.
  const std::string path = beside_executable("librunnel-torch.so");
  void* module = dlopen(path.c_str(), RTLD_LAZY | RTLD_LOCAL);
  void* maker = module == nullptr ? nullptr : dlsym(module, "runnel_make_network");
  if (maker == nullptr) {
    throw SystemError(fmt::format(
        "cannot load the neural cost model ({}); --cost-model analytic works without it", dlerror()));
  }
  return std::unique_ptr<Network>(
      reinterpret_cast<MakeNetwork*>(maker)(static_cast<int64_t>(feature_list().size()), seed));
}

}  // namespace

std::vector<double> CostModel::predict(const Matrix& candidates, Matrix* gradient) {
  const size_t count = candidates.rows();
  const size_t width = candidates.columns() - 1;
  std::vector<float> residuals(count);
  std::vector<float> slopes(gradient != nullptr ? count * width : 0);
  if (network_ && count > 0) {
    std::vector<float> features(count * width);
    for (size_t c = 0; c < count; ++c) std::ranges::copy(candidates.row(c).subspan(1), &features[c * width]);
    network_->evaluate(
        {features, static_cast<int64_t>(count), static_cast<int64_t>(width / feature_list().size())},
        residuals, slopes);
  }
  if (gradient != nullptr) *gradient = Matrix(count, width + 1);
  std::vector<double> predictions(count);
  for (size_t c = 0; c < count; ++c) {
    predictions[c] = candidates(c, 0) + residuals[c];
    if (gradient == nullptr) continue;
    (*gradient)(c, 0) = 1;
    std::copy_n(&slopes[c * width], width, &(*gradient)(c, 1));
  }
  return predictions;
}

void CostModel::observe(const std::string& task, std::span<const double> candidate, double latency_ms) {
  if (kind_ == CostModelKind::Analytic) return;
  examples_.push_back(
      {{candidate.begin() + 1, candidate.end()}, static_cast<float>(std::log(latency_ms) - candidate[0]), 1});
  origins_.push_back({task, latency_ms});
  double& fastest = fastest_ms_.try_emplace(task, latency_ms).first->second;
  fastest = std::min(fastest, latency_ms);
}

void CostModel::refit() {
  if (trained_on_ == examples_.size()) return;
  if (!network_) network_ = open_network(seed_);
  // The order among a task's fast schedules is what matters.
  for (size_t e = 0; e < examples_.size(); ++e) {
    examples_[e].weight = static_cast<float>(fastest_ms_.at(origins_[e].task) / origins_[e].latency_ms);
  }
  const size_t steps =
      std::clamp((examples_.size() - trained_on_) * kStepsForEachTiming, kFewestSteps, kMostSteps);
  network_->train(examples_, static_cast<int>(steps));
  trained_on_ = examples_.size();
}

}  // namespace runnel
