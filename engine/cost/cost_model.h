#pragma once

#include <atomic>
#include <map>
#include <optional>
#include <random>
#include <string>

#include "engine/cost/boosted_trees.h"
#include "engine/cost/network.h"
#include "engine/support/matrix.h"

namespace runnel {

enum class CostModelKind : uint8_t { Neural, Analytic, Xgboost };

/// Which shipped networks know a sketch's structure.
enum class Pretraining : uint8_t { None, Gpu, Cpu };

/// A candidate is one row: these three columns, then ln(1 + feature) for each feature of each statement.
constexpr size_t kLogPriorColumn = 0;
constexpr size_t kPretrainedColumn = 1;  ///< A `Pretraining`.
constexpr size_t kLeastShareColumn = 2;  ///< See `NestProfile`.
constexpr size_t kFirstFeatureColumn = 3;

NetworkExample example_of(std::span<const double> candidate, double target, size_t group);
/// The order among a task's fast schedules is what matters, so they weigh more in training.
float weight_by_speed(double latency_ms, double fastest_ms);

/// The parts of the neural model, which an ablation turns off.
struct ModelParts {
  bool prior = true;  ///< The shipped networks correct it, so they go with it.
  bool pretraining = true;
  bool refits = true;
};

/// Predicts ln(latency in ms). The neural kind adds ln(prior), the shipped correction and a learned residual
/// that starts at zero; refits never touch the shipped part. The XGBoost kind starts empty and knows no
/// prior. All tasks of a session share one model, so that each learns from the others' timings.
class CostModel {
 public:
  CostModel(CostModelKind kind, uint64_t seed, ModelParts parts = {})
      : kind_(kind), parts_(parts), seed_(seed), random_(seed) {}

  /// Takes the place of the shipped networks, for every sketch.
  void set_pretrained(Ensemble networks) { own_networks_ = std::move(networks); }
  /// What the refits have learned. One that is set lasts until the next refit.
  const Ensemble& residual() const { return residual_; }
  void set_residual(Ensemble networks) { residual_ = std::move(networks); }

  /// Names the task that the next predictions are for. Trees predict a speed relative to its best.
  void focus_on(const std::string& task) { focus_ = task; }

  /// The rows must be of one sketch. With `gradient`, also gives each prediction's derivative by each column
  /// of its row; trees have none.
  std::vector<double> predict(const Matrix& candidates, Matrix* gradient = nullptr) const;
  /// Whether threads may call that at once.
  bool serves_threads() const { return kind_ != CostModelKind::Xgboost; }
  /// The rows that it has predicted so far.
  size_t evaluations() const { return *evaluations_; }

  /// `task` groups the timings that compete with each other. `trust` scales this one's weight.
  void observe(const std::string& task, std::span<const double> candidate, double latency_ms,
               double trust = 1);

  /// Trains on what was observed, if enough is new. It throws `TrainerFailure` if LibTorch fails, and
  /// `SystemError` if XGBoost is missing. Once `is_late` says so, a network's training is dropped.
  /// It says whether there is a new residual.
  bool refit(const std::function<bool()>& is_late = {});
  bool must_load_to_train() const { return kind_ == CostModelKind::Neural && !trainer_; }

 private:
  struct Origin {
    double latency_ms;
    double trust;
  };

  std::vector<double> predict_without_residual(const Matrix& candidates, Matrix* gradient) const;
  std::vector<double> predict_by_trees(const Matrix& candidates) const;

  CostModelKind kind_;
  ModelParts parts_;
  uint64_t seed_;
  std::mt19937_64 random_;
  Ensemble own_networks_;
  Ensemble residual_;  ///< One network, or none before the first refit.
  std::unique_ptr<Trainer> trainer_;
  std::optional<BoostedTrees> trees_;
  std::vector<NetworkExample> examples_;
  std::vector<Origin> origins_;
  std::map<std::string, size_t> groups_;  ///< By task.
  std::vector<double> fastest_ms_;        ///< By group.
  std::string focus_;
  std::unique_ptr<std::atomic<size_t>> evaluations_ = std::make_unique<std::atomic<size_t>>();
  size_t untrained_ = 0;  ///< Timings since the last refit.
};

}  // namespace runnel
