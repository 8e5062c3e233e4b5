#pragma once

#include <map>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

namespace runnel {

/// How a tolerance was spent, with the prices that led there. An error is an output's RMS error over its RMS,
/// against the model in its own types.
struct Choice {
  struct Option {
    std::string method;  ///< The name of a `Rounding`, or `kExact`.
    double ms = 0;       ///< Of the layer's kernels, before any tuning.
    double error = 0;    ///< Of the worst output, if this layer alone is rounded.
  };
  /// Products that share their method: those of one attention, or those that read one input, since they round
  /// it once and can be stacked.
  struct Layer {
    std::vector<std::string> products;  ///< As `float_products` names them.
    std::string label;
    std::vector<Option> options;  ///< The first is exact.
  };
  /// One move of the descent, which starts from the exact model.
  struct Step {
    size_t layer = 0, option = 0;
    double error = 0;  ///< Of the whole model after it, by the prices.
  };
  /// The tolerance that so many steps needed in a run of all samples; see `error_to_expect`.
  struct Check {
    size_t steps = 0;
    double error = 0;
  };
  struct Output {
    std::string name;
    double error = 0;       ///< Over the held-out samples, each of which counts alike.
    bool is_whole = false;  ///< It has integers or booleans, and an error is the share of them that changed.
    double worst = 0;       ///< Of one of those samples.
  };

  double tolerance = 0;
  std::string weights;  ///< The `weights_fingerprint` that it holds for.
  std::string samples_folder, samples_fingerprint;
  size_t priced_samples = 0, held_out_samples = 0;
  double pricing_s = 0;
  bool has_predicted_times = false;  ///< The device was not at hand, so a CPU has judged the errors.
  double other_ms = 0;               ///< Of the kernels that belong to no layer.
  std::vector<Layer> layers;
  std::vector<Step> steps;
  std::vector<Check> checks;
  size_t taken = 0;  ///< The steps that hold.
  std::vector<Output> outputs;
  /// What the samples needed of the tolerance for each unit of error by the prices.
  double margin = 1;

  /// For each layer, its option after so many steps.
  std::vector<size_t> options_after(size_t count) const;
  double ms_after(size_t count) const;
  /// The tolerance that so many steps are expected to need.
  double error_after(size_t count) const { return count == 0 ? 0 : margin * steps[count - 1].error; }
  /// The most steps that are expected to stay within `error`.
  size_t steps_within(double error) const;
  /// The method of each product that is not exact.
  std::map<std::string, std::string> methods() const;
  /// Of the worst output with floats.
  double held_out_error(double Output::* figure = &Output::error) const;
};

nlohmann::json choice_to_json(const Choice& choice);
/// Throws `InputError` if its parts do not fit each other.
Choice choice_from_json(const nlohmann::json& stored);

}  // namespace runnel
