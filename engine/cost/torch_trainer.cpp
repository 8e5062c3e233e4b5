// The only file that includes LibTorch. It builds into a module of its own, which is opened on first use.

#include <ATen/ATen.h>
#include <ATen/CPUGeneratorImpl.h>
#include <ATen/Parallel.h>
#include <ATen/core/grad_mode.h>
#include <torch/csrc/autograd/autograd.h>

#include <cmath>
#include <map>
#include <random>

#include "engine/cost/trainer.h"

namespace runnel {
namespace {

/// A batch has this many sets of rivals, each drawn from one group.
constexpr int64_t kSets = 12;
constexpr int64_t kRivals = 6;
constexpr double kWeightDecay = 0.15;
/// Errors in log latency beyond this count linearly, so that a disturbed timing pulls less.
constexpr double kHuberDelta = 0.1;
/// One lone parameter would follow the layers too slowly.
constexpr double kLaunchScale = 8;

struct Layer {
  at::Tensor weight;
  at::Tensor bias;

  at::Tensor operator()(const at::Tensor& x) const { return at::linear(x, weight, bias); }
};

at::Tensor huber(const at::Tensor& errors) {
  return at::huber_loss(errors, at::zeros_like(errors), at::Reduction::None, kHuberDelta);
}

class TorchTrainer final : public Trainer {
 public:
  TorchTrainer(int64_t features, int64_t share_feature, uint64_t seed)
      : features_(features),
        share_feature_(share_feature),
        random_(seed),
        generator_(at::detail::createCPUGenerator(seed)),
        layers_{layer(features, kNetworkWidth, 1), layer(kNetworkWidth, kNetworkWidth, 1),
                layer(kNetworkWidth, kNetworkWidth, 0.5), layer(kNetworkWidth, 1, 0)},
        launch_(parameter(at::zeros({1}))),
        centre_(at::zeros({features})) {}

  std::vector<float> train(const std::vector<NetworkExample>& examples, const TrainingPlan& plan) override {
    // Spinning helper threads would disturb the timings that follow.
    if (at::get_num_threads() != 1) at::set_num_threads(1);
    recentre(examples);
    Groups groups;
    for (const NetworkExample& example : examples) groups[example.group].push_back(&example);
    for (int step = 0; step < plan.steps && !(plan.is_late && plan.is_late()); ++step) {
      // The rate falls within each call, so that it ends on settled weights.
      const double rate = plan.rate * (1 - 0.95 * step / plan.steps);
      update(torch::autograd::grad({loss(draw_batch(examples, groups), plan.level_weight)}, parameters_),
             rate);
    }
    return weights();
  }

 private:
  using Batch = std::vector<const NetworkExample*>;
  using Groups = std::map<size_t, Batch>;

  std::vector<float> weights() const {
    std::vector<at::Tensor> parts = parameters_;
    parts.back() = launch_ * kLaunchScale;
    parts.push_back(centre_);
    std::vector<float> values;
    for (const at::Tensor& part : parts) {
      values.insert(values.end(), part.data_ptr<float>(), part.data_ptr<float>() + part.numel());
    }
    return values;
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
    double rows = 0;
    for (const NetworkExample& example : examples) {
      for (size_t start = 0; start < example.features.size(); start += sums.size(), ++rows) {
        for (size_t f = 0; f < sums.size(); ++f) sums[f] += example.features[start + f];
      }
    }
    const at::NoGradGuard not_recording;
    const at::Tensor centre = at::tensor(sums) / rows;
    if (updates_ > 0) layers_[0].bias.add_(at::mv(layers_[0].weight, (centre - centre_) * kInputScale));
    centre_ = centre;
  }

  Batch draw_batch(const std::vector<NetworkExample>& examples, const Groups& groups) {
    Batch batch;
    for (int64_t set = 0; set < kSets; ++set) {
      const Batch& group = groups.at(examples[random_() % examples.size()].group);
      for (int64_t rival = 0; rival < kRivals; ++rival) batch.push_back(group[random_() % group.size()]);
    }
    return batch;
  }

  /// As `Network::evaluate`. `owners` names the candidate of each row.
  at::Tensor outputs(const at::Tensor& rows, const at::Tensor& owners) const {
    const at::Tensor embedded =
        at::hardswish(layers_[1](at::hardswish(layers_[0]((rows - centre_) * kInputScale))));
    const at::Tensor factors = layers_[3](embedded + at::hardswish(layers_[2](embedded))).squeeze(1).exp();
    const at::Tensor shares = rows.select(1, share_feature_).expm1();
    const at::Tensor none = at::zeros({kSets * kRivals});
    const at::Tensor launch_shares = (1 - none.index_add(0, owners, shares)).clamp_min(0);
    return (none.index_add(0, owners, shares * factors) + launch_shares * (launch_ * kLaunchScale).exp())
        .log();
  }

  at::Tensor loss(const Batch& batch, double level_weight) const {
    std::vector<float> rows;
    std::vector<int64_t> owners;
    std::vector<float> targets;
    std::vector<float> weights;
    for (const NetworkExample* example : batch) {
      rows.insert(rows.end(), example->features.begin(), example->features.end());
      owners.resize(rows.size() / static_cast<size_t>(features_), static_cast<int64_t>(targets.size()));
      targets.push_back(example->target);
      weights.push_back(example->weight);
    }
    const at::Tensor errors =
        (outputs(at::tensor(rows).view({-1, features_}), at::tensor(owners)) - at::tensor(targets))
            .view({kSets, kRivals});
    const at::Tensor weight = at::tensor(weights).view({kSets, kRivals});
    const at::Tensor levels = (errors * weight).sum(1, true) / weight.sum(1, true);
    return ((huber(errors - levels) + level_weight * huber(levels)) * weight).sum() / weight.sum();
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
  int64_t share_feature_;
  std::mt19937_64 random_;
  at::Generator generator_;
  std::vector<at::Tensor> parameters_, means_, variances_;
  std::vector<Layer> layers_;
  at::Tensor launch_;
  at::Tensor centre_;
  int updates_ = 0;
};

}  // namespace
}  // namespace runnel

extern "C" __attribute__((visibility("default"))) runnel::Trainer* runnel_make_trainer(int64_t features,
                                                                                       int64_t share_feature,
                                                                                       uint64_t seed) {
  return new runnel::TorchTrainer(features, share_feature, seed);
}
