#pragma once

#include "engine/tensor/computation.h"

/// Which sums a float32 accumulator would spoil, whatever their schedule.
namespace runnel {

/// The most terms of a product that are added up in float32. Equal terms are the worst case, and may then be
/// off by 1e-3. Doubles would halve a CPU's speed on such a stage, so the limit is generous.
constexpr int64_t kMaxFloatProductLength = 1 << 16;

/// Whether the stage's sum is kept in float64: because it is long, or because it is a mean. A norm subtracts
/// the mean from its row, so the mean of equal values must be exactly that value.
bool sums_in_doubles(const std::vector<Tensor>& tensors, const Stage& stage);

}  // namespace runnel
