#pragma once

#include "engine/backend/cuda/matrix_form.h"
#include "engine/schedule/multi_level.h"

/// The loops that a GPU gives a stage, as tables for `tile_stage`.
namespace runnel::gpu {

/// Outermost first.
enum Level : uint8_t {
  kBlock,
  kGroup,   ///< Blocks that start one after the other, and so share what is in L2.
  kRepeat,  ///< The results of a thread, in a stage that does not reduce.
  kThread,
  kLane,      ///< The threads of a warp that share a matrix instruction.
  kEach,      ///< Results that the threads of a row reduce one after the other.
  kDealt,     ///< Dealt out among the threads of a block, or of a row.
  kPanel,     ///< The stretches of a reduction that are staged in shared memory.
  kReduce,    ///< The steps of one panel.
  kVirtual,   ///< Virtual threads: results of one thread that lie a whole block's width apart.
  kInner,     ///< Groups of adjacent results.
  kUnroll,    ///< Unrolled steps.
  kRegister,  ///< Adjacent results.
  kHalf,      ///< The two matrix instructions of a square tile.
  kFragment,  ///< A thread's results of one such instruction.
  kSteps,     ///< Its reduction.
};

constexpr int64_t kMaxRegisterRun = 8;
constexpr int64_t kMaxVirtualThreads = 8;
/// A warp's tile is made of squares of this side, each of two instructions.
constexpr int64_t kSquare = 16;

int64_t points_of(std::span<const Axis> axes);

/// Each thread computes a few results from global memory. Unless `run` is 0, it prefers so many adjacent
/// ones.
Hierarchy direct_hierarchy(const Stage& stage, int64_t run);

/// The same without knobs, for a stage that only helps another. A thread takes `run` positions of the axis
/// `along`.
Hierarchy helper_hierarchy(const Stage& stage, const std::string& along, int64_t run);

/// What a stage is to the threads that share a row.
struct RowRole {
  std::vector<Axis> rows;
  bool is_host = true;       ///< Otherwise it runs inside another stage's row.
  bool shares_block = true;  ///< Whether a block may have several rows.
  int64_t run = 1;           ///< Adjacent positions of a thread.
};
Hierarchy row_hierarchy(const Stage& stage, const RowRole& role);

/// Register tiles over the stage's own axes. If `sliced`, the panels are pipelined, and the threads of a
/// block also divide the longest reduction.
Hierarchy shared_hierarchy(const Stage& stage, bool sliced);

/// Register tiles over the product of a matrix form, with its instruction or with plain multiply-adds.
Hierarchy matrix_hierarchy(const Stage& stage, const MatrixForm& form, const GpuFacts& gpu);

/// The threads of a block fill a panel together. `order` has its axes, with that of adjacent threads last.
/// Each takes `run` positions of the panel's last axis, in one access if `is_vector`.
Hierarchy panel_hierarchy(const Stage& panel, std::vector<Axis> order, const Formula& run, bool is_vector);

}  // namespace runnel::gpu
