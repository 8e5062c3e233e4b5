#pragma once

#include <string>
#include <vector>

namespace runnel::bench {

struct Options {
  std::vector<std::string> tables;
  double above_us = 0;
  std::vector<std::string> sessions;
  std::string preset = "a100";
  std::string output;
  bool predictions = false;
  bool analytic = false;
  size_t folds = 0;
  size_t schedules = 300;
  std::vector<std::string> workloads;
  std::vector<std::string> types{"float32", "tf32", "float16", "bfloat16", "int8"};
  bool listing = false;
  bool each_sketch = false;
};

/// How well the cost model ranks a table of timings.
int gpu_ranking(const Options& options);
/// Trains the networks that ship.
int gpu_train(const Options& options);
/// Compares the formulas for shared memory and registers with NVRTC's report.
int gpu_resources(const Options& options);
/// Reads the SASS of each operator's default schedule, and of its best predicted one.
int gpu_code(const Options& options);

}  // namespace runnel::bench
