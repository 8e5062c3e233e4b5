#pragma once

#include "engine/schedule/sketch.h"

namespace runnel {

/// One loop that a rule wants inside an axis's outermost one.
struct Tile {
  int band;           ///< Loops are ordered by band, and within a band by axis.
  std::string level;  ///< The knob is named `axis_level`. Empty for a fixed extent of `preferred`.
  std::string meaning;
  int64_t preferred;
  int64_t largest = kMaxElements;
  bool must_divide = false;
  std::optional<Formula> extent{};  ///< If set, the loop has no knob of its own.

  static Tile of(int band, const Formula& extent) { return {band, "", "", 1, 1, false, extent}; }
};

/// Turns a rule's wishes for one stage into knobs and steps: the splits, one reorder, and the
/// fusions and annotations of each band.
class Tiling {
 public:
  /// `prefix` keeps the knobs of several stages apart.
  Tiling(Sketch& sketch, std::string stage, std::string prefix)
      : sketch_(sketch), stage_(std::move(stage)), prefix_(std::move(prefix)) {}

  /// Splits `axis` into a loop in `outer_band` and then `tiles`, outermost first. Tiles without a
  /// knob come last. Returns the tiles' extents.
  std::vector<Formula> place(const Axis& axis, int outer_band, const std::vector<Tile>& tiles = {});

  /// Orders the loops. Bands that are spread over threads or blocks are fused into one loop, with
  /// any band before them that is of the same kind.
  void finish(const std::map<int, LoopKind>& kinds);

  /// The outermost loop in `band` or a later band, or an empty string.
  std::string first_loop_from(int band) const;
  /// The innermost loop in `band` or an earlier band, or an empty string.
  std::string last_loop_through(int band) const;

 private:
  Sketch& sketch_;
  std::string stage_;
  std::string prefix_;
  std::map<int, std::vector<std::string>> bands_;
};

/// The prefix for the knobs of `stage`: none for the heaviest one.
std::string knob_prefix(const Computation& computation, const Stage& stage);

}  // namespace runnel
