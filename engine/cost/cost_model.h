#pragma once

#include <map>
#include <memory>
#include <string>

#include "engine/cost/ensemble.h"
#include "engine/support/matrix.h"

namespace runnel {

enum class CostModelKind : uint8_t { Neural, Analytic };

/// A candidate is one row: these two columns, then ln(1 + feature) for each feature of each statement.
constexpr size_t kLogPriorColumn = 0;
constexpr size_t kPretrainedColumn = 1;  ///< 1 if the shipped networks know the sketch's structure, else 0.
constexpr size_t kFirstFeatureColumn = 2;

/// Predicts ln(latency in ms) as ln(prior) + the shipped correction + a learned residual that starts at
/// zero. Refits never touch the shipped part. All tasks of a session share one model, so that each
/// learns from the others' timings.
class CostModel {
 public:
  CostModel(CostModelKind kind, uint64_t seed) : kind_(kind), seed_(seed) {}

  /// Takes the place of the shipped networks, which are otherwise loaded on first use.
  void set_pretrained(Ensemble networks) { pretrained_ = std::move(networks); }

  /// The rows must be of one sketch. With `gradient`, also gives each prediction's derivative by each column
  /// of its row.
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

  std::vector<double> predict_without_residual(const Matrix& candidates, Matrix* gradient);

  CostModelKind kind_;
  Ensemble pretrained_;
  uint64_t seed_;
  std::unique_ptr<Network> network_;
  std::vector<NetworkExample> examples_;
  std::vector<Origin> origins_;
  std::map<std::string, double> fastest_ms_;
  size_t trained_on_ = 0;
};

}  // namespace runnel
