#pragma once

#include <string>
#include <vector>

#include "engine/support/statistics.h"

namespace runnel {

/// A kernel's time inside whole runs of its model.
struct KernelTime {
  double ms = 0;  ///< In the run whose total is the median.
  double median_ms = 0;
  ConfidenceInterval interval{};  ///< Of that median.
};

/// `runs` has each run's milliseconds, kernel by kernel.
std::vector<KernelTime> kernel_times(const std::vector<std::vector<double>>& runs);

/// Where the time of a whole run goes, kernel by kernel and in running order.
struct Timeline {
  struct Call {
    std::string task;  ///< Its name.
    std::string node;  ///< The model's node that does most of its work, if the model names one.
    KernelTime time;
  };
  struct PeerKernel {
    std::string name;
    std::string op;
    KernelTime time;
    std::vector<size_t> calls{};  ///< Those whose work it does. Without any, it is left over.
    /// Other calls, of which it does a lesser node too, such as the addition of a shortcut.
    std::vector<size_t> helped_calls{};
  };

  std::vector<Call> calls{};
  std::vector<PeerKernel> peer_kernels{};  ///< ONNX Runtime's, if its profiler timed them.
};

}  // namespace runnel
