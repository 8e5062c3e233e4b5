#include "engine/formula/interval.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "engine/formula/rewrite.h"

namespace runnel {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr Interval kAnything{-kInfinity, kInfinity};

/// For operators that are monotonic in each operand, the extremes lie at the corners.
Interval corners(Op op, Interval a, Interval b) {
  Interval result{kInfinity, -kInfinity};
  for (const double x : {a.low, a.high}) {
    for (const double y : {b.low, b.high}) {
      const double value = apply(op, x, y);
      if (std::isnan(value)) return kAnything;
      result = {std::min(result.low, value), std::max(result.high, value)};
    }
  }
  return result;
}

}  // namespace

Interval bounds(const Formula& formula, const Ranges& ranges) {
  if (formula.is_constant()) return {formula.value(), formula.value()};
  if (formula.op() == Op::Symbol) {
    const auto found = ranges.find(formula.name());
    return found == ranges.end() ? kAnything : found->second;
  }
  if (formula.op() == Op::Size) {
    const auto found = ranges.find(size_key(formula.name()));
    const auto [low, high] = formula.range();
    return found == ranges.end() ? Interval{static_cast<double>(low), static_cast<double>(high)}
                                 : found->second;
  }
  if (formula.operands().size() == 1) return kAnything;
  const Interval a = bounds(formula[0], ranges);
  Interval b = bounds(formula[1], ranges);
  // Where a size that divides is 0, the loops around the division do not run.
  const bool divides = formula.op() == Op::FloorDiv || formula.op() == Op::CeilDiv || formula.op() == Op::Mod;
  if (divides && b.low == 0 && b.high >= 1 && varies(formula[1])) b.low = 1;
  switch (formula.op()) {
    case Op::Div:
    case Op::FloorDiv:
    case Op::CeilDiv: return b.low > 0 ? corners(formula.op(), a, b) : kAnything;
    case Op::Mod:
      if (b.low <= 0) return kAnything;
      if (a.low == a.high && b.low == b.high) return corners(Op::Mod, a, b);
      return a.within(b.low) ? a : Interval{0, b.high - 1};

    case Op::Equal: return {0, a.high < b.low || b.high < a.low ? 0.0 : 1.0};
    case Op::And: return {0, 1};
    case Op::Xor: {
      const double largest = std::max(a.high, b.high);
      if (!std::isfinite(largest)) return kAnything;
      return {0, static_cast<double>(std::bit_ceil(static_cast<uint64_t>(largest) + 1) - 1)};
    }
    case Op::Select: {
      const Interval c = bounds(formula[2], ranges);
      return {std::min(b.low, c.low), std::max(b.high, c.high)};
    }
    default: return corners(formula.op(), a, b);
  }
}

Formula prune(const Formula& formula, const Ranges& ranges) {
  Rewriter rewriter([&](const Formula& node, std::span<const Formula> x) -> std::optional<Formula> {
    if (x.size() != 2 || node.op() == Op::Add || node.op() == Op::Sub || node.op() == Op::Mul) return {};
    const Interval a = bounds(x[0], ranges);
    const Interval b = bounds(x[1], ranges);
    if (node.op() == Op::Min || node.op() == Op::Max) {
      const size_t smaller = a.high <= b.low ? 0 : 1;
      if (a.high <= b.low || b.high <= a.low) return x[node.op() == Op::Min ? smaller : 1 - smaller];
    }
    if (node.op() == Op::Mod && a.within(b.low)) return x[0];
    const Interval whole = bounds(Formula::make(node.op(), {x[0], x[1]}), ranges);
    if (whole.low == whole.high) return whole.low;
    return {};
  });
  return rewriter(formula);
}

}  // namespace runnel
