#pragma once

#include "sessions/analysis/subject.h"

namespace runnel {

/// How the main statement of a GPU kernel is spread over the device. It all follows from the nest, so it
/// needs no GPU.
struct GpuLaunch {
  /// The loops of one level that have several iterations, the outermost first.
  struct Level {
    std::vector<std::pair<std::string, int64_t>> loops;

    int64_t count() const;
    /// Such as "m0 4 x n0 6".
    std::string text() const;
  };
  struct Resource {
    std::string name;
    double used, limit;
  };

  std::string statement;  ///< Its label.
  size_t launches = 1;    ///< Of the whole kernel.
  Level grid, block, tile;
  int multiprocessors = 0;
  int resident_blocks = 0;  ///< On one of them at a time.
  double occupancy = 0;
  std::string limiter;
  double waves = 0;
  double sectors = 0;      ///< For a warp's worst access to global memory; 4 is the best for 32 floats.
  double bank_passes = 0;  ///< The same for shared memory; 0 if it has none.
  std::vector<Resource> resources;
};

bool has_gpu_launch(const Subject& subject);
/// Nothing on a CPU.
std::optional<GpuLaunch> gpu_launch_of(const Subject& subject);

/// One row of what is shown of a launch.
struct LaunchFigure {
  std::string name;
  std::string value;
  std::string meaning;
  std::optional<double> share{};  ///< Of what the device allows.
};
std::vector<LaunchFigure> figures_of(const GpuLaunch& launch);
/// Those, as lines.
std::string gpu_launch_text(const GpuLaunch& launch);

}  // namespace runnel
