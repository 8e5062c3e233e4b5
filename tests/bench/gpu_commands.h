#pragma once

#include <string>
#include <vector>

namespace runnel::bench {

struct Options {
  std::string table;
  std::vector<std::string> sessions;
  std::string preset = "a100";
  std::string output;
  bool predictions = false;
  bool analytic = false;
  size_t folds = 0;
  size_t schedules = 300;
};

/// How well the cost model ranks a table of timings.
int gpu_ranking(const Options& options);
/// Trains the networks that ship.
int gpu_train(const Options& options);
/// Compares the formulas for shared memory and registers with NVRTC's report.
int gpu_resources(const Options& options);

}  // namespace runnel::bench
