#include <algorithm>

#include "engine/formula/rewrite.h"

namespace runnel {
namespace {

/// Keeps logarithms and square roots differentiable at zero.
constexpr double kTiny = 1e-9;

Formula log_ratio(const Formula& a, const Formula& b) { return log(a + kTiny) - log(b + kTiny); }

Formula soft_step(const Formula& x) { return x / sqrt(x * x + 1) * 0.5 + 0.5; }

/// |a - b| with its corner rounded. The rounding scales with the operands, which range from 1 to 1e9.
Formula soft_distance(const Formula& a, const Formula& b, const Formula& sharpness) {
  const Formula difference = a - b;
  return sqrt(difference * difference + a * b * (0.25 / (sharpness * sharpness)) + kTiny);
}

Formula soft_max(const Formula& a, const Formula& b, const Formula& sharpness) {
  return (a + b + soft_distance(a, b, sharpness)) * 0.5;
}

/// Equals a + b - soft_max, up to the rounding term, but cannot fall below zero.
Formula soft_min(const Formula& a, const Formula& b, const Formula& sharpness) {
  return a * b / soft_max(a, b, sharpness);
}

}  // namespace

Rewriter smoothing(const Formula& sharpness) {
  return Rewriter([sharpness](const Formula& node, std::span<const Formula> x) -> std::optional<Formula> {
    // No knob moves a formula of the sizes alone, so its steps do no harm.
    if (varies(node) && std::ranges::equal(x, node.operands()) && symbols_of(node).empty()) return node;
    switch (node.op()) {
      case Op::Less: return soft_step(log_ratio(x[1], x[0]) * sharpness);
      case Op::Equal: {
        const Formula gap = log_ratio(x[0], x[1]) * sharpness;
        return 1 / sqrt(gap * gap + 1);
      }
      case Op::And: return x[0] * x[1];
      case Op::Select: return x[2] + x[0] * (x[1] - x[2]);
      case Op::Max: return soft_max(x[0], x[1], sharpness);
      case Op::Min: return soft_min(x[0], x[1], sharpness);
      case Op::FloorDiv: return x[0] / x[1];
      // A tile larger than its axis still runs once.
      case Op::CeilDiv: return soft_max(x[0] / x[1], 1, sharpness);
      case Op::Mod: return (x[1] - 1) * 0.5;
      default: return {};
    }
  });
}

}  // namespace runnel
