#pragma once

#include "engine/schedule/tiling.h"

/// What the GPU's sketch rules share.
namespace runnel::gpu {

/// Outermost first. With the virtual threads, which are unrolled loops whose stride spans all the real
/// threads, these are the levels SSSRRSRS.
enum Band : uint8_t {
  kBlock,
  kRepeat,
  kThread,
  kTeam,
  kPanel,
  kReduce,
  kVirtual,
  kInner,
  kUnroll,
  kRegister
};

constexpr int64_t kPreferredBlockThreads = 128;
constexpr int64_t kMaxRegisterRun = 8;

std::map<int, LoopKind> band_kinds();
Tile thread_tile(int64_t preferred);
int64_t points_of(std::span<const Axis> axes);

void limit_unrolling(Sketch& sketch, const std::string& stage, const std::string& prefix);

/// Each thread computes a few output elements from global memory.
void bind_directly(Sketch& sketch, const Computation& computation, const Stage& stage);

Formula choose_padding(Sketch& sketch, const Access& operand);

/// Copies the box of an operand to shared memory at `site`. The block's threads take `width` floats each.
void fetch_cooperatively(Sketch& sketch, const ComputeAt& site, const Access& operand, const Formula& width);

/// Register tiles whose reduction is divided among the threads of a block. The heaviest stage must be one
/// whose operands can be staged.
Sketch sliced_tiles(const Computation& computation);

}  // namespace runnel::gpu
