#pragma once

#include "engine/formula/rewrite.h"

namespace runnel {

/// A rewriter that replaces each step and kink by a differentiable curve, one rule per operator.
/// docs/method.md has the table. Larger `sharpness`, from 1 up, hugs the exact formula more closely;
/// pass a symbol to anneal it. Compared values must not be negative, as holds for counts and sizes.
Rewriter smoothing(const Formula& sharpness);

}  // namespace runnel
