#pragma once

#include <array>

#include "engine/loops/nest.h"

/// What a generic analysis learns from a symbolic loop nest. Every field is a formula of the knobs,
/// and totals are for one run. features.cpp says what each means.
namespace runnel {

constexpr size_t kCacheLevels = 3;

struct AccessProfile {
  std::string buffer;
  Scope scope = Scope::Register;
  bool checked = false;
  Formula bytes, distinct_bytes, lines, stride;
  Formula instructions, pieces;
  Formula least_pieces = 1;  ///< On a GPU: what they would be without conflicts or gaps.
  Formula requests = 1;      ///< On a GPU: the cache lines that those pieces of global memory lie in.
  Formula sharers = 1;       ///< On a GPU: the blocks that run at the same time and touch the same data.
  Formula width = 1;         ///< On a GPU: the adjacent elements that one instruction of a thread moves.

  Formula tile_elements, item_bytes;
  Formula reuse_distance, reuse_count;
  Formula inner_run_bytes, item_run_bytes, thread_run_bytes;
  std::array<Formula, kCacheLevels> traffic;
};

struct OperationCounts {
  double adds = 0, multiplies = 0, multiply_adds = 0, divides = 0, compares = 0, functions = 0;

  double matrix_slots = 0;  ///< If one matrix instruction does them for many executions: its issue slots.

  /// Issue slots, where a plain arithmetic instruction takes one.
  double issue_slots() const {
    return matrix_slots > 0 ? matrix_slots
                            : adds + multiplies + multiply_adds + compares + 8 * divides + 14 * functions;
  }
};

struct StatementProfile {
  std::string label;
  size_t region = 0;           ///< Its position among those that run every time.
  OperationCounts operations;  ///< In one execution.
  bool reduces = false;
  const MatrixInstruction* instruction = nullptr;
  Formula executions, instructions, steps, loop_entries, depth;
  Formula vector_extent, lane_use, unrolled_extent, inner_extent, reduce_extent, tile_use;
  Formula parallel_extent, parallel_balance, accumulators, registers;
  Formula grid_size, block_size, resident_blocks, warp_use, occupancy, waves, wave_use;
  Formula compiler_unroll, cooperative_passes, thread_instructions;
  /// On a GPU: what the compiler is likely to give a thread of the whole kernel, and what it then lacks.
  Formula kernel_registers, spilled_registers;
  Formula fold_warps;    ///< The warps that add up their results after each cooperative pass; 0 if none do.
  Formula panels_ahead;  ///< How early a pipeline starts a fetch; 0 for other statements.
  /// The blocks that each of a multiprocessor's resources has room for.
  std::vector<std::pair<std::string, Formula>> room_for_blocks;
  /// Factors on a GPU's waiting and on its loops' own instructions. Only a `Cause` changes them.
  double waiting = 1, looping = 1;
  Formula shared_bytes, local_bytes, prefetched_bytes;
  std::array<Formula, kCacheLevels> traffic;
  std::array<Formula, kCacheLevels> cache_share;
  std::vector<AccessProfile> accesses;           ///< The target, then the loads.
  Formula time_share, core_share, refill_share;  ///< The cost model's prior fills these in.
};

struct NestProfile {
  std::vector<StatementProfile> statements;
  size_t regions = 0;
  Formula workspace_bytes, packed_bytes;
  Formula least_share;  ///< Of the prior's time: what the device's peak rates leave of it, or 0.
};

}  // namespace runnel
