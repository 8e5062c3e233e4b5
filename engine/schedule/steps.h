#pragma once

#include <optional>
#include <variant>

#include "engine/formula/formula.h"
#include "engine/target/matrix_instructions.h"
#include "engine/tensor/data_type.h"

namespace runnel {

enum class LoopKind : uint8_t {
  Serial,
  Unrolled,
  Vector,       ///< One iteration for each lane. Only a matrix loop may lie inside it.
  Parallel,     ///< Over CPU threads. Always outermost.
  Block,        ///< Over the GPU's grid. Always outermost.
  Thread,       ///< Over the threads of a block.
  Cooperative,  ///< Its iterations are dealt out among the threads of a block.
  /// Serial, and the shared copies that start its body are fetched some iterations ahead. See `Pipeline`.
  Pipelined,
  Matrix,  ///< With the vector loop beside it, it is done by one matrix instruction.
};

/// Such a loop leaves no loop in the machine code.
inline bool is_in_registers(LoopKind kind) {
  return kind == LoopKind::Unrolled || kind == LoopKind::Vector || kind == LoopKind::Matrix;
}

/// What a stage does where a tile overhangs its axis.
enum class TailPolicy : uint8_t {
  Guard,    ///< Loops stop early.
  Peel,     ///< Loops stop early, and a register tile has a second version for the short tail.
  Overrun,  ///< Whole tiles are computed from cached inputs, and only the store is guarded.
};

// A stage is named by the tensor that it writes. It starts with one serial loop for each axis.

/// Replaces the loop over `axis` by loops `axis`0 to `axis`N. `factors` are the extents of all but
/// the outermost, and need not divide the axis.
struct Split {
  std::string stage;
  std::string axis;
  std::vector<Formula> factors;
};

/// Lists every loop of the stage, outermost first.
struct Reorder {
  std::string stage;
  std::vector<std::string> loops;
};

/// Joins adjacent loops into one, which then answers to each of their names.
struct Fuse {
  std::string stage;
  std::vector<std::string> loops;
};

/// Vectorises, unrolls, parallelises or binds a loop.
struct Annotate {
  std::string stage;
  std::string loop;
  LoopKind kind;
};

/// Adds a stage `copy` that holds what the reduction of `stage` reads of `tensor`, padding included.
/// Its axes are named by `copy_axis`.
struct CacheRead {
  std::string stage;
  std::string tensor;
  std::string copy;
  std::optional<DataType> type{};  ///< By default the `copy_type`.
  /// If set, one index is `outer * extent + last_axis`. That dimension of the copy then counts `outer`, and
  /// one more after the others counts `last_axis`.
  std::string last_axis{};
};

/// A copy that is read many times is widened once, as it is made.
inline DataType copy_type(DataType type) { return type == DataType::Bool ? type : arithmetic_type(type); }

/// Accumulates in registers from `loop` inward. If reduction loops remain outside it, partial
/// results wait in a local buffer. The default is the outermost reduction loop.
struct CacheWrite {
  std::string stage;
  std::string loop;
};

/// Copies an operand into the order in which the loops read it: in each iteration of `loop`, or, if that is
/// empty, once ahead of all runs. In a stage that does not reduce, the whole result is the operand.
struct Pack {
  std::string stage;
  std::string tensor;
  std::string loop{};
  /// If set: while an iteration of this loop runs, it fetches what the next one reads, a little in each step.
  std::string prefetch_loop{};
  bool untiled = false;            ///< For a GPU: it has the order of the axes, so no knob changes it.
  std::optional<DataType> type{};  ///< By default the one that the stage's arithmetic wants.
};

/// Computes, in each iteration of the consumer's `loop`, just the box of `stage` that it needs.
struct ComputeAt {
  std::string stage;
  std::string consumer;
  std::string loop;
  bool shared = false;      ///< The box is that of all threads of a GPU block, in shared memory.
  Formula row_padding = 0;  ///< Unused floats after each row, against conflicts in banks or cache sets.
  bool swizzled = false;  ///< Against the same conflicts, each row has its runs of 16 bytes in another order.
  /// Nothing is computed outside the tensor. A box stops at its end, or moves inward if it is read with
  /// padding.
  bool stays_inside = false;
  /// A tensor of which it reads no more than other stages at that loop do. It has no say in that one's box.
  std::string borrowed_box{};
};

/// For a stage whose result is `select(alarm, plain, fast)`; see guard.h. The stage computes the fast form
/// alone. Then `plain_stages` run where the alarm is raised, and the last of them overwrites those results.
/// Where it reads the same constants as the stage, it shares their packed copy.
struct FallBack {
  std::string stage;
  std::vector<std::string> plain_stages;
};

/// Has a stage that is computed at a loop store its box over that of `tensor`, of which it is the last
/// reader. It must read each element just where it writes.
struct Overwrite {
  std::string stage;
  std::string tensor;
};

/// Ends the loops over `axis` at `reach` past the last position that the box of `leader` has along `row`.
struct StopAfter {
  std::string stage;
  std::string axis;
  std::string leader;
  std::string row;
  int64_t reach;
  int64_t multiple = 1;  ///< The end is rounded up to a multiple of so many positions.
  int64_t unit = 1;      ///< The positions in one step of `axis`. It divides `multiple`.
};

/// Has `instruction` do the stage's innermost loops, which must be those of its meaning. If the
/// contraction has a `Scaling`, the products are summed alone, and its blocks must be the panels.
struct Tensorize {
  std::string stage;
  const MatrixInstruction* instruction;
};

/// Gives the stage's pipelined loop this many copies of each panel, instead of two.
struct Pipeline {
  std::string stage;
  Formula copies;
};

/// Says how the slices of a stage meet in shared memory: each thread then stores `run` adjacent results,
/// which must divide the last axis and its tile.
struct MergeInRuns {
  std::string stage;
  int64_t run = 1;
  int64_t row_padding = 0;
};

/// Before a register tile's reduction, asks for the memory that its results will read and write.
struct PrefetchResults {
  std::string stage;
};

/// For a term that is a sum of two parts: the whole register tile adds the first, and then the second. Each
/// panel starts from 0, since such sums may be far larger than their results.
struct AddInTurn {
  std::string stage;
};

/// Runs the stage in the work items of the region before its own, which spares a launch. Both must have the
/// same parallel loop, and each work item must read only what it has written itself.
struct JoinRegion {
  std::string stage;
};

struct HandleTails {
  std::string stage;
  TailPolicy policy;
};

/// Lets the compiler unroll the stage's inner serial loops until their body has `limit` statements.
struct UnrollUpTo {
  std::string stage;
  Formula limit;
};

/// Adds the loop `kTeamLoop` inside the block loop: `threads` GPU threads, a multiple of the warp, that
/// all work on the same results through cooperative loops. If the stage has a thread loop already, each of
/// its iterations gets a team.
struct FormTeam {
  std::string stage;
  Formula threads;
};
constexpr const char* kTeamLoop = "team_thread";

using Step = std::variant<Split, Reorder, Fuse, Annotate, CacheRead, CacheWrite, Pack, ComputeAt, HandleTails,
                          UnrollUpTo, FormTeam, PrefetchResults, Tensorize, Pipeline, MergeInRuns, Overwrite,
                          StopAfter, FallBack, AddInTurn, JoinRegion>;

inline std::string level_name(const std::string& axis, size_t level) { return axis + std::to_string(level); }
inline std::string copy_axis(size_t dimension) { return {static_cast<char>('a' + dimension)}; }

}  // namespace runnel
