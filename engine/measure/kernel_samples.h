#pragma once

#include <cstdint>
#include <map>
#include <string>

namespace runnel {

/// What the processor counted inside a kernel's work items, in one run and over all threads.
struct EventCounts {
  std::map<std::string, double> by_name{};  ///< See `hardware_events`.
  std::string why_none{};
};

/// Where a worker found its threads while they ran a kernel over and over.
struct KernelSamples {
  int threads = 0;
  int64_t runs = 0;
  double lost_share = 0;  ///< Of the threads' time, in which they had no core and so gave no sample.
  /// By the distance of the address from the first function of a run. Those that lie outside the kernel are
  /// there too.
  std::map<int64_t, int64_t> by_offset{};
  EventCounts counts{};
};

}  // namespace runnel
