#pragma once

/// Reasoning about formulas of named sizes, where intervals alone would lose that `length - length` is 0.

#include "engine/formula/formula.h"

namespace runnel {

/// The normal form of an integer formula: a sum of products, without the comparisons, minima and maxima that
/// the sizes' ranges decide. Two convolutions of stride 2 turn `side` into `(side + 3) // 4`, whichever way
/// it is written.
Formula expanded(const Formula& formula);

/// A quotient and a remainder, as in long division of polynomials. `a` always equals `quotient * b +
/// remainder`, but unless both are numbers, the remainder need not be less than `b`.
std::pair<Formula, Formula> divide_terms(const Formula& a, const Formula& b);

/// Whether a formula of sizes is at least 0 over their whole ranges. It says no if that takes too long to
/// find out.
bool never_negative(const Formula& formula);

/// The least and the most that an index can be, as formulas of the sizes.
struct Limits {
  Formula low, high;
};
/// Each symbol counts from 0 to its extent less 1. The limits of one without an extent are infinite.
Limits limits_of(const Formula& index, const Bindings& extents);

/// Whether `index` is always a valid one into a dimension of `size`.
bool is_within(const Formula& index, const Formula& size, const Bindings& extents);

}  // namespace runnel
