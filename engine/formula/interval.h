#pragma once

#include "engine/formula/formula.h"

namespace runnel {

/// A closed range. Its ends are infinite where nothing is known.
struct Interval {
  double low;
  double high;

  /// Whether every value is a valid index into a dimension of `size`.
  bool within(double size) const { return low >= 0 && high < size; }
};

using Ranges = std::map<std::string, Interval>;

/// A range that holds every value of `formula`. Symbols that `ranges` lacks are unbounded.
Interval bounds(const Formula& formula, const Ranges& ranges);

/// Removes the minima, maxima, comparisons and remainders that `ranges` already decide.
Formula prune(const Formula& formula, const Ranges& ranges);

}  // namespace runnel
