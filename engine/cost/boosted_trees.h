#pragma once

#include <memory>
#include <span>

#include "engine/cost/trainer.h"

namespace runnel {

/// The defaults are Ansor's.
struct TreeSettings {
  int depth = 10;
  double rate = 0.2;
  double min_gain = 0.001;  ///< Of a split.
  int max_trees = 300;
};

/// Throws `SystemError` if XGBoost's library is not installed. It is opened on first use.
void require_xgboost();

/// XGBoost's trees. An example may have several rows of `width` features, and its output is the sum of
/// theirs.
class BoostedTrees {
 public:
  /// Adds trees until the weighted squared error stops falling.
  BoostedTrees(std::span<const NetworkExample> examples, size_t width, const TreeSettings& settings);

  /// One output for each of the `count` candidates, which have equally many rows.
  std::vector<double> predict(const std::vector<float>& features, size_t count) const;

 private:
  size_t width_;
  std::shared_ptr<void> booster_;
};

}  // namespace runnel
