#pragma once

#include "engine/graph/choice.h"
#include "engine/io/samples.h"
#include "engine/target/target.h"

namespace runnel {

struct ToleranceRequest {
  double tolerance;
  Target target;
  /// If the target is not at hand, the CPU that runs the samples in its place. The times are then
  /// predictions.
  std::optional<Target> stand_in{};
  uint64_t seed = 0;  ///< It says which samples are held out.
};

/// Prices each layer's methods on half of the samples, descends to the fastest mix within the tolerance, and
/// steps back until that holds on all of them. It runs kernels, so it belongs in a child process.
Choice spend_tolerance(const Graph& graph, const Samples& samples, const ToleranceRequest& request);

/// From the errors of two samples or more. With a confidence of 95%, it bounds both the RMS of the errors of
/// many further inputs, and the error of one usual input.
double error_to_expect(const std::vector<double>& errors);

}  // namespace runnel
