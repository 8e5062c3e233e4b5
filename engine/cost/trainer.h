#pragma once

#include <cstdint>
#include <functional>
#include <vector>

/// The whole interface of the LibTorch module. No LibTorch type crosses it, and it is C++17.
namespace runnel {

constexpr int64_t kNetworkWidth = 64;
/// Brings ln(1 + feature), which reaches 20 and more, near the unit range.
constexpr float kInputScale = 0.25;

struct NetworkExample {
  std::vector<float> features;  ///< A row for each statement.
  float target;
  float weight;
  size_t group = 0;  ///< Those of one group are ranked against each other.
};

struct TrainingPlan {
  int steps;
  /// How much an error that a whole group shares counts, against the errors within it.
  double level_weight;
  double rate;                      ///< Of the first step.
  std::function<bool()> is_late{};  ///< If it says so, the training ends early.
};

/// Fits the weights of a `Network`, whose output is 0 before the first call.
class Trainer {
 public:
  virtual ~Trainer() = default;

  /// Continues training by weighted, outlier-resistant squared error on random batches. Gives the weights.
  virtual std::vector<float> train(const std::vector<NetworkExample>& examples, const TrainingPlan& plan) = 0;
};

/// The module's one exported symbol, `runnel_make_trainer`. The caller owns the result.
using MakeTrainer = Trainer*(int64_t features, int64_t share_feature, uint64_t seed);

}  // namespace runnel
