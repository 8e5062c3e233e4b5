#pragma once

#include <cmath>

#include "engine/formula/formula.h"

/// The differentiable curve that stands in for each step and kink. The rules are written once, for any kind
/// of number: `smoothing` applies them to formulas, and a tape to its values and their derivatives.
namespace runnel::smooth {

using std::log, std::sqrt;

/// Keeps logarithms and square roots differentiable at zero.
constexpr double kTiny = 1e-9;

template <class Number>
Number log_ratio(const Number& a, const Number& b) {
  return log(a + kTiny) - log(b + kTiny);
}

template <class Number, class Scalar>
Number less(const Number& a, const Number& b, const Scalar& sharpness) {
  const Number x = log_ratio(b, a) * sharpness;
  return x / sqrt(x * x + 1) * 0.5 + 0.5;
}

template <class Number, class Scalar>
Number equal(const Number& a, const Number& b, const Scalar& sharpness) {
  const Number gap = log_ratio(a, b) * sharpness;
  return Number(1) / sqrt(gap * gap + 1);
}

/// The corner's rounding scales with the operands, which range from 1 to 1e9.
template <class Number, class Scalar>
Number max(const Number& a, const Number& b, const Scalar& sharpness) {
  const Number difference = a - b;
  return (a + b + sqrt(difference * difference + a * b * (0.25 / (sharpness * sharpness)) + kTiny)) * 0.5;
}

/// Whether `curve` has a rule for the operation. If so, `work` gets it as a constant, which lets each
/// operation have a loop of its own.
template <class Work>
bool with_curve(Op op, Work work) {
  const auto choose = [&]<Op... Known>() {
    return ((op == Known && (work(std::integral_constant<Op, Known>()), true)) || ...);
  };
  return choose.template operator()<Op::Less, Op::Equal, Op::And, Op::Select, Op::Max, Op::Min, Op::FloorDiv,
                                    Op::CeilDiv, Op::Mod>();
}

inline bool has_curve(Op op) {
  return with_curve(op, [](Op) {});
}

template <class Number, class Scalar>
[[gnu::always_inline]] inline Number curve(Op op, const Number& a, const Number& b, const Number& c,
                                           const Scalar& sharpness) {
  switch (op) {
    case Op::Less: return smooth::less(a, b, sharpness);
    case Op::Equal: return smooth::equal(a, b, sharpness);
    case Op::And: return a * b;
    case Op::Select: return c + a * (b - c);
    case Op::Max: return smooth::max(a, b, sharpness);
    // It equals a + b - max, up to the rounding term, but cannot fall below zero.
    case Op::Min: return a * b / smooth::max(a, b, sharpness);
    case Op::FloorDiv: return a / b;
    // A tile larger than its axis still runs once.
    case Op::CeilDiv: return smooth::max(a / b, Number(1), sharpness);
    default: return (b - 1) * 0.5;  // The mean remainder.
  }
}

}  // namespace runnel::smooth
