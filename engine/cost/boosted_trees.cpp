#include "engine/cost/boosted_trees.h"

#include <dlfcn.h>
#include <fmt/format.h>

#include <cmath>
#include <numeric>

#include "engine/support/error.h"
#include "engine/support/usable_cores.h"

namespace runnel {
namespace {

/// Training ends when this many trees in a row leave the error above `kProgress` of its lowest.
constexpr int kPatience = 10;
constexpr double kProgress = 0.99;

/// The part of XGBoost's C interface that is used here. Each call gives 0 for success.
struct Xgboost {
  const char* (*last_error)();
  int (*make_matrix)(const float* cells, uint64_t rows, uint64_t columns, float missing, void** matrix);
  int (*free_matrix)(void* matrix);
  int (*make_booster)(void* const* matrices, uint64_t count, void** booster);
  int (*free_booster)(void* booster);
  int (*set)(void* booster, const char* name, const char* value);
  int (*add_tree)(void* booster, void* matrix, float* gradients, float* hessians, uint64_t rows);
  int (*predict)(void* booster, void* matrix, int options, unsigned trees, int training, uint64_t* count,
                 const float** outputs);
};

Xgboost open_xgboost() {
  void* library = nullptr;
  for (const char* name : {"libxgboost.so", "libxgboost.so.0"}) {
    if (library == nullptr) library = dlopen(name, RTLD_LAZY | RTLD_LOCAL);
  }
  const auto bind = [&]<class Function>(Function*& function, const char* name) {
    function = library == nullptr ? nullptr : reinterpret_cast<Function*>(dlsym(library, name));
    if (function == nullptr) {
      throw SystemError(fmt::format(
          "cannot load XGBoost ({}); install Debian's libxgboost0, or conda-forge's libxgboost", dlerror()));
    }
  };
  Xgboost calls{};
  bind(calls.last_error, "XGBGetLastError");
  bind(calls.make_matrix, "XGDMatrixCreateFromMat");
  bind(calls.free_matrix, "XGDMatrixFree");
  bind(calls.make_booster, "XGBoosterCreate");
  bind(calls.free_booster, "XGBoosterFree");
  bind(calls.set, "XGBoosterSetParam");
  bind(calls.add_tree, "XGBoosterBoostOneIter");
  bind(calls.predict, "XGBoosterPredict");
  return calls;
}

const Xgboost& xgboost() {
  static const Xgboost calls = open_xgboost();
  return calls;
}

void check(int status) {
  if (status != 0) throw SystemError(fmt::format("XGBoost failed: {}", xgboost().last_error()));
}

std::shared_ptr<void> matrix_of(const std::vector<float>& features, size_t width) {
  void* matrix = nullptr;
  check(xgboost().make_matrix(features.data(), features.size() / width, width, NAN, &matrix));
  return {matrix, xgboost().free_matrix};
}

/// Valid until the next call.
std::span<const float> row_outputs(void* booster, void* matrix) {
  uint64_t count = 0;
  const float* outputs = nullptr;
  check(xgboost().predict(booster, matrix, 0, 0, 0, &count, &outputs));
  return {outputs, count};
}

double sum_of(std::span<const float> values) { return std::accumulate(values.begin(), values.end(), 0.0); }

}  // namespace

void require_xgboost() { xgboost(); }

BoostedTrees::BoostedTrees(std::span<const NetworkExample> examples, size_t width,
                           const TreeSettings& settings)
    : width_(width) {
  std::vector<float> features;
  for (const NetworkExample& example : examples) {
    features.insert(features.end(), example.features.begin(), example.features.end());
  }
  const std::shared_ptr<void> matrix = matrix_of(features, width);
  void* const data = matrix.get();
  void* booster = nullptr;
  check(xgboost().make_booster(&data, 1, &booster));
  booster_ = {booster, xgboost().free_booster};
  const auto set = [&](const char* name, const auto& value) {
    check(xgboost().set(booster, name, fmt::format("{}", value).c_str()));
  };
  set("max_depth", settings.depth);
  set("eta", settings.rate);
  set("gamma", settings.min_gain);
  set("min_child_weight", 0);
  set("base_score", 0);
  set("tree_method", "hist");
  set("verbosity", 0);
  set("nthread", usable_threads());

  double lowest_error = INFINITY;
  for (int tree = 0, idle = 0; tree < settings.max_trees && idle < kPatience; ++tree) {
    const std::span<const float> outputs = row_outputs(booster, data);
    std::vector<float> gradients;
    std::vector<float> hessians;
    double error = 0;
    for (const NetworkExample& example : examples) {
      const size_t rows = example.features.size() / width;
      const double miss = sum_of(outputs.subspan(gradients.size(), rows)) - example.target;
      error += example.weight * miss * miss;
      gradients.insert(gradients.end(), rows, static_cast<float>(example.weight * miss));
      // All rows of an example move its output, so each takes its share of the step.
      hessians.insert(hessians.end(), rows, example.weight * static_cast<float>(rows));
    }
    idle = error < kProgress * lowest_error ? 0 : idle + 1;
    if (idle == 0) lowest_error = error;
    check(xgboost().add_tree(booster, data, gradients.data(), hessians.data(), gradients.size()));
  }
}

std::vector<double> BoostedTrees::predict(const std::vector<float>& features, size_t count) const {
  std::vector<double> sums(count);
  if (count == 0) return sums;
  const std::shared_ptr<void> matrix = matrix_of(features, width_);
  const std::span<const float> outputs = row_outputs(booster_.get(), matrix.get());
  const size_t rows = outputs.size() / count;
  for (size_t c = 0; c < count; ++c) sums[c] = sum_of(outputs.subspan(c * rows, rows));
  return sums;
}

}  // namespace runnel
