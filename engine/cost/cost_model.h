#pragma once

#include <map>
#include <memory>
#include <string>

#include "engine/cost/network.h"
#include "engine/support/matrix.h"

namespace runnel {

enum class CostModelKind : uint8_t { Neural, Analytic };

/// Predicts ln(latency in ms) as ln(prior) + a learned residual that starts at zero.
///
/// A candidate is one row: ln(prior), then ln(1 + feature) for each feature of each statement.
/// All tasks of a session share one model, so that each learns from the others' timings.
class CostModel {
 public:
  CostModel(CostModelKind kind, uint64_t seed) : kind_(kind), seed_(seed) {}

  /// With `gradient`, also gives each prediction's derivative by each column of its row.
  std::vector<double> predict(const Matrix& candidates, Matrix* gradient = nullptr);

  /// `task` groups the timings that compete with each other.
  void observe(const std::string& task, std::span<const double> candidate, double latency_ms);

  /// Trains on what was observed, if anything is new. The first call opens the LibTorch module, and
  /// throws `SystemError` if that is missing.
  void refit();

 private:
  struct Origin {
    std::string task;
    double latency_ms;
  };

  CostModelKind kind_;
  uint64_t seed_;
  std::unique_ptr<Network> network_;
  std::vector<NetworkExample> examples_;
  std::vector<Origin> origins_;
  std::map<std::string, double> fastest_ms_;
  size_t trained_on_ = 0;
};

}  // namespace runnel
