#pragma once

#include "engine/schedule/tiling.h"

/// What the CPU's sketch rules share.
namespace runnel::cpu {

/// SSRSRS, outermost first. The last R is a serial and an unrolled band; the last S is the register tile.
/// The vector axis has its cache level first, so that a strip of packed weights is read once, while it is
/// hot.
enum Band : uint8_t { kParallel, kTask, kPanel, kStrip, kCache, kReduce, kUnroll, kRows, kVectors, kLanes };

/// Weights of fewer elements stay in the caches, or arrive too soon to be worth fetching ahead.
constexpr int64_t kFewestPrefetchedElements = 32768;

/// One cache line after each row of a copy keeps its rows out of each other's cache sets.
constexpr int kRowPadding = 16;

const std::map<int, LoopKind>& band_kinds();
Tile lane_tile(const Axis& axis, const InstructionSet& isa);

/// Plain loops, with `lanes` along one axis, for a stage that runs inside another's tile.
void attach(Sketch& sketch, const ComputeAt& site, const std::vector<Axis>& axes,
            const std::vector<Axis>& reduce_axes, const std::string& vector_axis, const Tile& lanes);

/// The sketches that restate a convolution by Winograd's method, if it is one that can be.
std::vector<Sketch> winograd_sketches(const Computation& computation, const InstructionSet& isa);

}  // namespace runnel::cpu
