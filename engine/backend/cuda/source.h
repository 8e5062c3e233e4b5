#pragma once

#include "engine/loops/nest.h"

namespace runnel {

/// CUDA C++ for nests that have been through all passes: one kernel for each region, with one-dimensional
/// grids and blocks. It includes no header. The regions must have distinct names.
std::string cuda_source(std::span<const LoopNest> nests);

}  // namespace runnel
