#pragma once

#include "engine/backend/backend.h"
#include "engine/schedule/multi_level.h"

/// The GPU's sketch rules, and what they share.
namespace runnel::gpu {

/// The last three are in untiled_rules.cpp, and the others in the files of their names.
Backend::SketchRule matrix_tiles_rule, sliced_tiles_rule, shared_tiles_rule, warp_rows_rule, rows_rule,
    teams_rule, direct_rule;

/// The bands of loops, outermost first.
enum Band : uint8_t {
  kBlock,
  kGroup,   ///< Blocks that start one after the other, and so share what is in L2.
  kRepeat,  ///< The results of a thread, in a stage that does not reduce.
  kThread,
  kLane,      ///< The threads of a warp that share a matrix instruction.
  kTeam,      ///< Dealt out among the threads of a block.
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

constexpr int64_t kPreferredBlockThreads = 128;
constexpr int64_t kMaxRegisterRun = 8;

std::map<int, LoopKind> band_kinds();
Tile thread_tile(int64_t preferred);
int64_t points_of(std::span<const Axis> axes);

void limit_unrolling(Sketch& sketch, const std::string& stage, const std::string& prefix);

/// Each thread computes a few output elements from global memory; if `in_runs`, adjacent ones.
void bind_directly(Sketch& sketch, const Computation& computation, const Stage& stage, bool in_runs = false);

/// Whether its last axis can be cut into runs of neighbours.
bool allows_runs(const Stage& stage);

/// `bind_directly` for a stage beside a tiled one. One that reuses its operands does so in runs.
void bind_beside(Sketch& sketch, const Computation& computation, const Stage& stage);

/// The same without knobs, for a stage that only helps another. A thread takes `run` positions of the axis
/// `along`.
void bind_plainly(Sketch& sketch, const Stage& stage, const std::string& along = {}, int64_t run = 1);

/// The elements of that type that one instruction can move.
inline int64_t run_of(DataType type) { return kGpuVectorBytes / size_of(type); }

/// The axis that a copy of a constant should have last, or null if the constant is best left as it is.
using PackingAxis = std::function<const Axis*(const Stage& reader, const Access& operand)>;
/// Copies the constants of a reduction once, with a dimension for each axis. The stages that it adds come
/// first.
Computation with_packed_constants(Computation computation, size_t position, const PackingAxis& last_axis);

/// Has teams of whole warps run a stage. No team is larger than it takes to cover `work` in one turn, and by
/// default each thread has `turns`. Returns the team's size.
Formula form_team(Sketch& sketch, const std::string& stage, const std::string& prefix, int64_t work,
                  int64_t turns = 4);
/// A short reduction leaves most of a warp idle.
bool suits_a_team(const Stage& stage);
/// A team gives up all reuse between outputs, which matters little where they are few.
bool loses_little_reuse(const Stage& stage);

Formula choose_padding(Sketch& sketch, const Access& operand);

/// Copies the box of an operand to shared memory at `site`. The block's threads take `width` floats each.
void fetch_cooperatively(Sketch& sketch, const ComputeAt& site, const Access& operand, const Formula& width);

/// Whether some sketch has tensor cores, which no tile of plain multiply-adds can rival.
bool has_tensor_cores(const std::vector<Sketch>& sketches);

/// Whether the operands of a stage can go through shared memory, and gain by that.
bool can_stage(const Computation& computation, const Stage& stage);

}  // namespace runnel::gpu
