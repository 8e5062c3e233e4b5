// The only file that includes LibTorch. It builds into a module of its own, which is opened on first use.

#include <ATen/ATen.h>
#include <ATen/CPUGeneratorImpl.h>
#include <ATen/Parallel.h>
#include <ATen/core/grad_mode.h>
#include <torch/csrc/autograd/autograd.h>

#include <algorithm>
#include <cmath>
#include <random>

#include "engine/cost/network.h"

namespace runnel {
namespace {

constexpr int64_t kWidth = 64;
constexpr size_t kBatch = 64;
constexpr double kRate = 2e-3;
constexpr double kWeightDecay = 0.05;
/// Errors in log latency beyond this count linearly, so that a disturbed timing pulls less.
constexpr double kHuberDelta = 0.2;
/// Brings ln(1 + feature), which reaches 20 and more, near the unit range.
constexpr double kInputScale = 0.25;

struct Layer {
  at::Tensor weight;
  at::Tensor bias;

  at::Tensor operator()(const at::Tensor& x) const { return at::linear(x, weight, bias); }
};

class TorchNetwork final : public Network {
 public:
  TorchNetwork(int64_t features, uint64_t seed)
      : features_(features), random_(seed), generator_(at::detail::createCPUGenerator(seed)) {
    embed_ = {layer(features, kWidth, 1), layer(kWidth, kWidth, 1)};
    residual_ = {layer(kWidth, kWidth, 0.5), layer(kWidth, kWidth, 0.5)};
    head_ = layer(kWidth, 1, 0);
    centre_ = at::zeros({features});
  }

  void evaluate(const NetworkInput& input, std::vector<float>& outputs,
                std::vector<float>& gradient) override {
    use_one_thread();
    const at::AutoGradMode recording(!gradient.empty());
    at::Tensor x = at::empty({input.count, input.statements, features_});
    std::copy(input.features.begin(), input.features.end(), x.data_ptr<float>());
    x.requires_grad_(!gradient.empty());
    const at::Tensor y = finish(embed(x).sum(1));
    std::copy_n(y.contiguous().data_ptr<float>(), outputs.size(), outputs.begin());
    if (gradient.empty()) return;
    const at::Tensor slope = torch::autograd::grad({y.sum()}, {x}).front().contiguous();
    std::copy_n(slope.data_ptr<float>(), gradient.size(), gradient.begin());
  }

  void train(const std::vector<NetworkExample>& examples, int steps) override {
    use_one_thread();
    recentre(examples);
    for (int step = 0; step < steps; ++step) {
      // The rate falls within each refit, so that it ends on settled weights.
      const double rate = kRate * (1 - 0.9 * step / steps);
      update(torch::autograd::grad({batch_loss(examples)}, parameters_), rate);
    }
  }

  std::vector<float> weights() const override {
    std::vector<float> values;
    for (const at::Tensor& part : state()) {
      values.insert(values.end(), part.data_ptr<float>(), part.data_ptr<float>() + part.numel());
    }
    return values;
  }

  void set_weights(const std::vector<float>& values) override {
    auto next = values.begin();
    for (const at::Tensor& part : state()) {
      std::copy_n(next, part.numel(), part.data_ptr<float>());
      next += part.numel();
    }
  }

 private:
  std::vector<at::Tensor> state() const {
    std::vector<at::Tensor> parts = parameters_;
    parts.push_back(centre_);
    return parts;
  }

  /// Spinning helper threads would disturb the timings that follow.
  static void use_one_thread() {
    if (at::get_num_threads() != 1) at::set_num_threads(1);
  }

  at::Tensor parameter(const at::Tensor& value) {
    means_.push_back(at::zeros_like(value));
    variances_.push_back(at::zeros_like(value));
    return parameters_.emplace_back(value.requires_grad_(true));
  }

  Layer layer(int64_t inputs, int64_t outputs, double gain) {
    const at::Tensor weight =
        at::randn({outputs, inputs}, generator_) * (gain / std::sqrt(static_cast<double>(inputs)));
    return {parameter(weight), parameter(at::zeros({outputs}))};
  }

  /// Uncentred inputs share one huge direction, which makes training crawl. Once there is something to
  /// forget, the first bias takes up the shift, so that the network computes the same as before.
  void recentre(const std::vector<NetworkExample>& examples) {
    std::vector<float> sums(static_cast<size_t>(features_));
    size_t values = 0;
    for (const NetworkExample& example : examples) {
      for (const float feature : example.features) sums[values++ % sums.size()] += feature;
    }
    const at::NoGradGuard not_recording;
    const at::Tensor centre =
        at::tensor(sums) * (static_cast<double>(features_) / static_cast<double>(values));
    if (updates_ > 0) embed_[0].bias.add_(at::mv(embed_[0].weight, (centre - centre_) * kInputScale));
    centre_ = centre;
  }

  at::Tensor embed(const at::Tensor& x) const {
    return at::silu(embed_[1](at::silu(embed_[0]((x - centre_) * kInputScale))));
  }

  at::Tensor finish(at::Tensor sum) const {
    for (const Layer& block : residual_) sum = sum + at::silu(block(sum));
    return head_(sum).squeeze(1);
  }

  at::Tensor batch_loss(const std::vector<NetworkExample>& examples) {
    std::vector<float> rows;
    std::vector<int64_t> owners;
    std::vector<float> targets;
    std::vector<float> weights;
    for (size_t pick = 0; pick < std::min(kBatch, examples.size()); ++pick) {
      const NetworkExample& example =
          examples[examples.size() <= kBatch ? pick : random_() % examples.size()];
      rows.insert(rows.end(), example.features.begin(), example.features.end());
      owners.resize(rows.size() / static_cast<size_t>(features_), static_cast<int64_t>(pick));
      targets.push_back(example.target);
      weights.push_back(example.weight);
    }
    const at::Tensor embedded = embed(at::tensor(rows).view({-1, features_}));
    const at::Tensor sums =
        at::zeros({static_cast<int64_t>(targets.size()), kWidth}).index_add(0, at::tensor(owners), embedded);
    const at::Tensor weight = at::tensor(weights);
    return (at::huber_loss(finish(sums), at::tensor(targets), at::Reduction::None, kHuberDelta) * weight)
               .sum() /
           weight.sum();
  }

  /// One step of AdamW.
  void update(const std::vector<at::Tensor>& gradients, double rate) {
    constexpr double kMeanMemory = 0.9;
    constexpr double kVarianceMemory = 0.99;
    const at::NoGradGuard not_recording;
    ++updates_;
    const double size =
        rate * std::sqrt(1 - std::pow(kVarianceMemory, updates_)) / (1 - std::pow(kMeanMemory, updates_));
    for (size_t p = 0; p < parameters_.size(); ++p) {
      means_[p].lerp_(gradients[p], 1 - kMeanMemory);
      variances_[p].lerp_(gradients[p].square(), 1 - kVarianceMemory);
      parameters_[p]
          .mul_(1 - rate * kWeightDecay)
          .addcdiv_(means_[p], variances_[p].sqrt().add_(1e-8), -size);
    }
  }

  int64_t features_;
  std::mt19937_64 random_;
  at::Generator generator_;
  std::vector<at::Tensor> parameters_, means_, variances_;
  std::vector<Layer> embed_, residual_;
  Layer head_;
  at::Tensor centre_;
  int updates_ = 0;
};

}  // namespace
}  // namespace runnel

extern "C" __attribute__((visibility("default"))) runnel::Network* runnel_make_network(int64_t features,
                                                                                       uint64_t seed) {
  return new runnel::TorchNetwork(features, seed);
}
