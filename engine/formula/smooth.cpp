#include "engine/formula/smooth.h"

#include <algorithm>

#include "engine/formula/rewrite.h"

namespace runnel {

Rewriter smoothing(const Formula& sharpness) {
  return Rewriter([sharpness](const Formula& node, std::span<const Formula> x) -> std::optional<Formula> {
    // No knob moves a formula of the sizes alone, so its steps do no harm.
    if (varies(node) && std::ranges::equal(x, node.operands()) && symbols_of(node).empty()) return node;
    if (!smooth::has_curve(node.op())) return {};
    return smooth::curve(node.op(), x[0], x[1], x.back(), sharpness);
  });
}

}  // namespace runnel
