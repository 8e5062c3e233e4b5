#pragma once

#include <array>
#include <filesystem>
#include <memory>
#include <span>

#include "engine/cost/trainer.h"

namespace runnel {

/// Corrects the prior. Three layers give each statement a factor for its share of the prior's time, and the
/// output is the logarithm of the corrected shares' sum. Immutable, and safe to share between threads.
class Network {
 public:
  /// As a `Trainer` gives them; docs/formats.md has the order.
  explicit Network(std::vector<float> weights);

  static size_t weight_count();
  const std::vector<float>& weights() const { return weights_; }

  /// `features` has ln(1 + feature) for each statement in turn. Unless `gradient` is empty, it gets the
  /// output's derivative by each. A statement with less than `negligible_share` of the time is not looked at.
  double evaluate(std::span<const double> features, std::span<double> gradient,
                  double negligible_share = 0) const;

 private:
  using Vector = std::array<float, kNetworkWidth>;

  /// Holds its matrix in both orders, so that each direction is a sum of scaled rows.
  struct Layer {
    std::vector<Vector> by_input;
    std::vector<std::vector<Vector>> by_output;  ///< For each `kNetworkWidth` inputs.
    Vector bias{};
  };

  static Layer take_layer(std::span<const float>& rest, size_t inputs);
  double log_factor(std::span<const double> statement, std::span<double> gradient) const;

  std::vector<float> weights_;
  std::array<Layer, 3> layers_;
  Vector head_{};
  float head_bias_ = 0;
  float log_launch_factor_ = 0;  ///< For the share that no statement has.
  std::vector<float> centre_;
};

/// The position of the feature `time_share`.
size_t share_feature();

/// Networks whose outputs are averaged.
using Ensemble = std::vector<Network>;

/// docs/formats.md describes the file.
void save_ensemble(const Ensemble& networks, const std::filesystem::path& path);
/// Throws `InputError` if the file is damaged, or was trained on another version of the features.
Ensemble load_ensemble(const std::filesystem::path& path);

}  // namespace runnel
