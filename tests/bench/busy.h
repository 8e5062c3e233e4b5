#pragma once

#include <string>
#include <vector>

namespace runnel::bench {

struct BusyOptions {
  std::vector<std::string> workloads{"softmax:m=64,n=128", "dense:m=128,n=768,k=768",
                                     "dense:m=512,n=768,k=768", "dense:m=512,n=3072,k=1536"};
  int measurements = 50;
  int processes = 2;
};

/// Measures each workload's default schedule again and again, first alone and then beside busy processes, and
/// does the same for the roofs. It fails if a figure that is not marked as disturbed lies far from the
/// others, or a kernel above its roof.
int measure_beside_busy_processes(const BusyOptions& options);

}  // namespace runnel::bench
