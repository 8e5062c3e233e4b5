#pragma once

#include "engine/loops/places.h"
#include "engine/target/target.h"

namespace runnel {

/// CUDA C++ for nests that have been through all passes: one kernel for each region, with one-dimensional
/// grids and blocks. It includes no header. The regions must have distinct names.
std::string cuda_source(std::span<const LoopNest> nests);

// The listings of one such nest. The last two are in listings.cpp, and throw `SystemError` if their tool is
// missing.
Code cuda_code(const LoopNest& nest, const Target& target);
Code ptx_code(const LoopNest& nest, const Target& target);
Code sass_code(const LoopNest& nest, const Target& target);

}  // namespace runnel
