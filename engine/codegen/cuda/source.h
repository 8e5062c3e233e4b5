#pragma once

#include "engine/loops/nest.h"

namespace runnel {

/// CUDA C++ for a concrete nest: one kernel for each region, with one-dimensional grids and blocks.
/// It includes no header.
std::string cuda_source(const LoopNest& nest);
/// One file for several nests, whose regions have distinct names.
std::string cuda_source(std::span<const LoopNest> nests);

}  // namespace runnel
