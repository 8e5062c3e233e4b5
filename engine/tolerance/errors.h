#pragma once

#include "engine/io/samples.h"
#include "engine/tolerance/alternatives.h"

namespace runnel {

/// Runs mixes of a model's methods on its samples, and compares their outputs with the exact ones.
class ErrorMeter {
 public:
  /// The `error_against` the exact model, for each of the graph's outputs.
  using Errors = std::vector<double>;

  ErrorMeter(Alternatives& alternatives, const Samples& samples)
      : alternatives_(alternatives), samples_(samples) {}

  /// Runs the exact model. Throws `InputError` that names the sample if that fails one of the model's checks.
  void load(size_t sample);
  Errors errors_of(const Alternatives::Mix& mix, size_t sample);
  /// For each variant of each layer, the error of its own results. It takes one run of every variant.
  std::vector<std::vector<double>> local_errors(size_t sample);
  /// For each layer, the errors if it alone takes its variant in `probes`. Only what follows a layer runs
  /// again.
  std::vector<Errors> errors_of_each(const Alternatives::Mix& probes, size_t sample);

 private:
  void set_inputs(size_t sample);
  void run(const Alternatives::Mix& mix, size_t from, size_t end = SIZE_MAX);
  Errors errors_against(size_t sample);

  Alternatives& alternatives_;
  const Samples& samples_;
  std::map<size_t, std::vector<HostTensor>> exact_;  ///< By sample.
};

}  // namespace runnel
