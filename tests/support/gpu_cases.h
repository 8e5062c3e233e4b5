#pragma once

#include <filesystem>
#include <functional>

#include "engine/backend/backend.h"

/// Runs cases on a GPU, so that no kernel's fault keeps the later ones from running.
namespace runnel::testing {

struct GpuCase {
  std::string name;
  std::vector<LoopNest> nests;
  /// Runs the compiled nests, and says what is wrong, if anything is.
  std::function<std::string(const std::vector<KernelImage>&)> fault;
};

struct GpuRun {
  /// This program's. It must take `--first N` and `--failed N` for the fields below.
  std::vector<std::string> command;
  size_t first = 0, failed = 0;
  std::filesystem::path sources = "gpu-faults";
  double timeout_s = 30;
};

/// Names each case that fails, and writes its source. An error of the driver, or a hang, spoils the GPU for a
/// whole process, so after one the program replaces itself with a new start at the next case.
size_t failures_among(const std::vector<GpuCase>& cases, const Target& target, GpuRun run);

}  // namespace runnel::testing
