#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "engine/support/process.h"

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

/// The trainer could not start, crashed or hung.
class TrainerFailure : public SystemError {
 public:
  using SystemError::SystemError;
};

/// Fits the weights of a `Network`, whose output is 0 before the first call.
///
/// LibTorch does that in `runnel-trainer`. It is slow to load, cannot be interrupted meanwhile, and
/// its BLAS retries for ever when memory is short, so it has a process of its own.
class Trainer {
 public:
  explicit Trainer(uint64_t seed) : seed_(seed) {}

  /// Continues training by weighted, outlier-resistant squared error on random batches, and gives the
  /// weights. If the plan is late it gives none, and the next call starts from nothing. A plan that can
  /// be late also gets none while the Python package compiles its trainer. Throws `TrainerFailure`.
  std::vector<float> train(const std::vector<NetworkExample>& examples, const TrainingPlan& plan);

 private:
  uint64_t seed_;
  std::optional<ChildProcess> process_;
};

}  // namespace runnel
