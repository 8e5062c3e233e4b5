#pragma once

#include <algorithm>
#include <utility>

#include "engine/schedule/steps.h"
#include "engine/tensor/computation.h"
#include "engine/tensor/typing.h"

/// The loop nest: the only description of a scheduled kernel. While knobs are symbols it yields the
/// features, and once they are numbers it yields the code. Named sizes stay symbols throughout.
/// passes/passes.cpp takes it from one to the other.
namespace runnel {

enum class Scope : uint8_t {
  Input,
  Constant,
  Output,
  Workspace,  ///< Carries a temporary from one region to a later one.
  Packed,     ///< A constant in the order that the loops read it, filled by a `prepare` region.
  Local,      ///< Private to a CPU thread.
  Shared,     ///< Private to a GPU block.
  Register,   ///< Indexed by unrolled and vector loops only.
};

/// Whether such a buffer lies in the device's main memory. The caller of a kernel passes it.
inline bool is_global(Scope scope) {
  return scope != Scope::Local && scope != Scope::Shared && scope != Scope::Register;
}
inline bool is_argument(Scope scope) { return scope == Scope::Input || scope == Scope::Constant; }

/// A dense row-major array.
struct Buffer {
  std::string name;
  std::vector<Formula> shape;
  Scope scope;

  Formula copies = 1;          ///< Several if a pipelined loop fills it.
  bool swizzled = false;       ///< A pass is yet to change the order of the runs in each row.
  bool takes_vectors = false;  ///< In shared memory, each copy then starts on 16 bytes.
  bool overlays = false;       ///< It lies over the region's other shared buffers, which are dead by then.

  /// Only registers and a CPU thread's own memory can hold float64.
  DataType type = DataType::Float32;

  /// The elements of one copy.
  Formula size() const { return product(shape); }
  Formula bytes() const { return size() * size_of(type); }
  /// The room that they take, counted in floats.
  Formula floats() const { return size_of(type) < 4 ? ceil_div(bytes(), 4) : size() * (size_of(type) / 4); }
  bool is_aligned() const { return takes_vectors || size_of(type) > 4; }
  /// The floats that one copy takes in shared memory.
  Formula aligned_size() const { return is_aligned() ? ceil_div(floats(), 4) * 4 : floats(); }
};

/// A loop variable, which counts from 0 to `trips` - 1.
struct Counter {
  std::string var;
  std::string axis;    ///< Counters with the same axis are levels of one split.
  Formula stride;      ///< Positions of the axis in one step.
  Formula length;      ///< Of the axis.
  Formula extent;      ///< The trips in a whole tile. Mentions knobs and sizes only.
  Formula trips;       ///< At most `extent`. May mention outer variables and peeled sizes.
  Formula mean_trips;  ///< `trips` averaged over a run. Mentions knobs and sizes only.
  bool reduces = false;
  bool may_be_empty = false;  ///< Otherwise `trips` is at least 1.

  Formula unroll = 1;  ///< In a serial GPU loop: the iterations that the compiler lays out together.
  /// Where the axis ends. In a box that overhangs an axis of varying length, that depends on the outer loops.
  Formula stop = length;
  Formula mean_length = length;  ///< Less than `length` if the loops skip what a mask hides.

  /// One that always runs `extent` times.
  static Counter whole(const std::string& var, const Formula& extent) {
    return {var, var, 1, extent, extent, extent, extent};
  }
  Formula symbol() const { return Formula::symbol(var); }
  /// Whether its axis is empty at some size.
  bool can_vanish() const { return varies(length) && bounds(length, {}).low < 1; }
};

struct Statement;
using Block = std::vector<Statement>;

/// With several counters the loop is fused: the last one runs fastest, and a combination in which
/// some counter has reached its `trips` is skipped.
struct Loop {
  LoopKind kind;
  std::vector<Counter> counters;
  Block body;

  Formula extent() const;
  bool in_registers() const { return is_in_registers(kind); }
};

/// `target = value`, or with a reducer `target = reducer(target, value)`. Under a vector loop that the
/// target ignores, the reducer folds all lanes into it.
struct Store {
  std::string label;  ///< Unique in the nest, such as "y.update".
  Access target;
  Value value;
  std::optional<Reducer> reducer{};
  // These two are for a GPU store whose value is a plain load.
  int64_t width = 1;          ///< It copies this many adjacent elements in one aligned access.
  bool asynchronous = false;  ///< The data are there only after the next barrier that awaits copies.
  /// If set, it does this store for all iterations of the matrix loops and the vector loop around it. On a
  /// GPU, a pass then takes those loops away, and each access names the first register of a fragment.
  const MatrixInstruction* instruction = nullptr;
  /// With either order, a warp loads four matrices of 8 rows by 16 bytes. Each thread names one row, and gets
  /// one register of each matrix.
  enum class Matrices : uint8_t { None, ByRows, Transposed } matrices = Matrices::None;
};

/// Binds `symbol` to `size`, which is always `whole` or `tail`, so that code can be made for each.
/// If the axis's length varies, so does the tail, and there is code for each of the `versions` instead.
struct Peel {
  std::string symbol;
  Formula size;
  Formula whole;
  Formula tail;
  Block body;
  Formula length{};   ///< Of the axis.
  Formula lanes = 1;  ///< The sizes within one vector share a version, since a mask tells them apart.
  std::vector<SizeRange> versions{};  ///< `specialize` lists them, the largest first.
};

/// Gives symbols their values, in order. Each lies between 0 and its `extent` - 1.
struct Let {
  struct Binding {
    std::string symbol;
    Formula value;
    Formula extent;
  };
  std::vector<Binding> bindings;
  Block body;
};

struct Branch {
  Formula condition;
  Formula share;  ///< The fraction of visits in which the condition holds. Mentions knobs only.
  Block then;
  Block otherwise;
  /// If set, `then` runs where it is not 0. The condition is then 0, as for a tame input.
  std::optional<Access> alarm{};
};

/// Waits for all threads of a GPU block.
struct Barrier {
  /// If set, each thread first ends a group of asynchronous copies, and waits for all but this many of the
  /// latest.
  std::optional<int64_t> groups_left{};
};

/// Ends a group of asynchronous copies, without waiting.
struct EndCopies {};

/// Reduces a register over all threads of a team, and leaves the result with each.
struct Fold {
  Access value;
  Reducer reducer;
  Formula threads;
  std::string exchange;  ///< A shared buffer with room for each warp's part; empty for a single warp.
};

/// Asks a CPU for `elements` from a row-major position, which may lie past the buffer's end.
struct Prefetch {
  std::string buffer;
  Formula offset;
  Formula elements;
};

struct Statement {
  std::variant<Loop, Store, Peel, Let, Branch, Barrier, EndCopies, Fold, Prefetch> node;
};

/// One launch. It ends before the next begins.
struct Region {
  std::string name;
  Block body;
};

struct LoopNest {
  std::vector<Buffer> buffers;  ///< The computation's arguments in order, its output, then the rest.
  std::vector<Region> prepare;  ///< Runs once, when the constants are known.
  std::vector<Region> compute;
  NamedSizes sizes{};   ///< A kernel takes them after its buffers.
  Formula runs_if = 1;  ///< For a schedule that serves a part of their range.

  /// Those of `prepare`, and then the others.
  std::vector<Region*> regions();
  std::vector<const Region*> regions() const;
  const Buffer& buffer(const std::string& name) const;
  /// `wanted`, lengthened until no buffer has that name.
  std::string unused_name(std::string wanted) const;
  /// The row-major position of the element that `access` names.
  Formula offset_of(const Access& access) const;
  /// The value of a store, converted to the type of its target.
  TypedValue typed_value(const Store& store) const;
};

/// The blocks directly inside a statement: none, its body, or the two sides of a branch.
std::vector<Block*> blocks_in(Statement& statement);
std::vector<const Block*> blocks_in(const Statement& statement);

/// Calls `visit` on every statement of one type, such as `Store`, outer ones first. In a block that is not
/// constant it may change them, and the walk goes on inside what it leaves.
template <class Node, class Statements, class Visit>
void for_each(Statements& block, const Visit& visit) {
  for (auto& statement : block) {
    if (auto* node = std::get_if<Node>(&statement.node)) visit(*node);
    for (auto* inner : blocks_in(statement)) for_each<Node>(*inner, visit);
  }
}
/// The names of the buffers that `block` reads or writes.
std::set<std::string> buffers_used(const Block& block);
std::set<const MatrixInstruction*> instructions_in(const Block& block);

/// The extent of the first loop of that kind in `block`, or 1 if there is none.
Formula extent_of(const Block& block, LoopKind kind);

/// The GPU threads that share the cooperative loops in `block`: a team, or else the whole block.
Formula team_size(const Block& block);

/// Throws `InternalError` unless `nest` keeps the rules that nest.h states: every symbol is a knob or
/// is bound exactly once, accesses fit their buffers, and each kind of loop is where it may be.
void verify(const LoopNest& nest, const std::set<std::string>& knobs);

}  // namespace runnel
