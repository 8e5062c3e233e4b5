#pragma once

#include <cstdint>

#include <vector>

/// The whole interface of the LibTorch module. No LibTorch type crosses it, and it is C++17.
namespace runnel {

/// Candidates of one shape: `count` of them, each `statements` rows of features, flattened.
struct NetworkInput {
  const std::vector<float>& features;
  int64_t count;
  int64_t statements;
};

struct NetworkExample {
  std::vector<float> features;  ///< A row for each statement.
  float target;
  float weight;
};

/// Embeds each statement, sums the embeddings and ends in one number, which is 0 before training.
class Network {
 public:
  virtual ~Network() = default;

  /// Writes one output for each candidate, and, unless `gradient` is empty, its gradient by each feature.
  virtual void evaluate(const NetworkInput& input, std::vector<float>& outputs,
                        std::vector<float>& gradient) = 0;
  /// Continues training by weighted, outlier-resistant squared error on random batches.
  virtual void train(const std::vector<NetworkExample>& examples, int steps) = 0;

  /// All that `evaluate` depends on. `set_weights` takes as many values as `weights` gives.
  virtual std::vector<float> weights() const = 0;
  virtual void set_weights(const std::vector<float>& values) = 0;
};

/// The module's one exported symbol, `runnel_make_network`. The caller owns the result.
using MakeNetwork = Network*(int64_t features, uint64_t seed);

}  // namespace runnel
