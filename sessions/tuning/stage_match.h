#pragma once

#include "engine/tensor/computation.h"
#include "sessions/tuning/control.h"

/// Recognises a stage in another computation by its loops and accesses, whatever its axes are called.
namespace runnel {

class StageLoops {
 public:
  /// `computation` must outlive it.
  StageLoops(const Computation& computation, const Stage& stage);

  /// That of two stages of different kinds, such as a product and a pool.
  static constexpr double kUnlike = 100;
  /// 0 for the same loops, however their axes are merged, and little more if one is a stack of several like
  /// the other. Otherwise it adds up the logarithms of the ratios of their extents.
  double distance_to(const StageLoops& other) const;
  /// Tells stages of one distance apart, by their layouts, their operands and their places in a chain.
  int differences_from(const StageLoops& other) const;

  /// Adds to `wanted` what `found` chose for this stage, under the names that it has for `other`.
  void translate(const NamedSchedule& found, const StageLoops& other, NamedSchedule& wanted) const;

 private:
  /// What an axis is for. Axes of one role may be merged, split or swapped without another tiling.
  struct AxisRole {
    bool reduces;
    bool moves_input;   ///< The first operand that is no constant.
    bool moves_others;  ///< Weights, mostly.
    bool slides;        ///< It is part of a window.

    auto operator<=>(const AxisRole&) const = default;
  };

  AxisRole role_of(const Axis& axis) const;
  /// For each axis that has a partner in `other`, the name of that.
  std::map<std::string, std::string> partners_in(const StageLoops& other) const;

  const Computation* computation_;
  const Stage* stage_;
  std::map<AxisRole, std::vector<Axis>> axes_;  ///< Innermost first.
};

}  // namespace runnel
