#pragma once

#include "engine/schedule/sketch.h"

/// The one tiler. A device describes the levels of its loops as a `Hierarchy`, and `tile_stage` turns that
/// into a stage's knobs and steps.
namespace runnel {

/// One loop inside an axis's outermost one.
struct Tile {
  int level;           ///< Loops are ordered by level, and within a level by axis.
  std::string name{};  ///< The knob is named `axis_name`. Without one, the extent is `preferred`.
  std::string meaning{};
  int64_t preferred = 1;
  int64_t largest = kMaxElements;
  bool must_divide = false;
  std::optional<Formula> extent{};  ///< If set, the loop has no knob of its own.

  static Tile fixed(int level, int64_t extent) { return {.level = level, .preferred = extent}; }
  static Tile of(int level, const Formula& extent) { return {.level = level, .extent = extent}; }
};

/// Some of a stage's axes.
class AxisSet {
 public:
  AxisSet() = default;
  explicit AxisSet(const std::string& name) : names_{name} {}
  /// Those among `axes` that pass the test, or all of them.
  explicit AxisSet(std::span<const Axis> axes, const std::function<bool(const Axis&)>& test = {});

  bool contains(const Axis& axis) const { return names_.contains(axis.name); }
  AxisSet operator&(const AxisSet& other) const;
  AxisSet operator-(const AxisSet& other) const;
  AxisSet only_if(bool condition) const { return condition ? *this : AxisSet(); }

 private:
  std::set<std::string> names_;
};

/// The loops that a stage is to have, as two tables.
struct Hierarchy {
  struct Outer {
    AxisSet axes;
    int level;
  };
  struct Inner {
    AxisSet axes;
    Tile tile;
  };

  std::vector<Outer> outer{};  ///< The first row that has an axis says where its outermost loop goes.
  /// Every row that has an axis adds a loop inside those of the rows before it. Rows with a knob come first.
  std::vector<Inner> inner{};
  /// Levels that are spread over threads or blocks are fused into one loop, with any level before them that
  /// is of the same kind.
  std::map<int, LoopKind> kinds{};
  std::vector<Axis> order{};  ///< Of the axes within a level, if not the stage's own.
  TailPolicy tails = TailPolicy::Guard;
  std::optional<int> sums_from{};                  ///< From this level on, sums stay in registers.
  const MatrixInstruction* instruction = nullptr;  ///< It does the innermost levels.

  void add(std::initializer_list<Inner> rows) { inner.insert(inner.end(), rows); }
};

/// The loops of one stage, as they are made and afterwards.
class Tiling {
 public:
  /// `prefix` keeps the knobs of several stages apart.
  Tiling(Sketch& sketch, std::string stage, std::string prefix)
      : sketch_(sketch), stage_(std::move(stage)), prefix_(std::move(prefix)) {}

  /// Splits `axis` into a loop at `outer_level` and then `tiles`, outermost first. Returns the tiles'
  /// extents.
  std::vector<Formula> place(const Axis& axis, int outer_level, const std::vector<Tile>& tiles = {});
  /// Orders the loops, and gives them their kinds.
  void finish(const std::map<int, LoopKind>& kinds);

  /// The outermost loop at `level` or a later one, or an empty string.
  std::string first_loop_from(int level) const;
  /// The innermost loop at `level` or an earlier one, or an empty string.
  std::string last_loop_through(int level) const;
  /// Of the axis's tiles, outermost first.
  const std::vector<Formula>& extents(const std::string& axis) const { return extents_.at(axis); }

 private:
  Sketch& sketch_;
  std::string stage_;
  std::string prefix_;
  std::map<int, std::vector<std::string>> levels_;
  std::map<std::string, std::vector<Formula>> extents_;
};

Tiling tile_stage(Sketch& sketch, const Stage& stage, const Hierarchy& hierarchy,
                  const std::string& prefix = {});

/// The prefix for the knobs of `stage`: none for the heaviest one.
std::string knob_prefix(const Computation& computation, const Stage& stage);

}  // namespace runnel
