#pragma once

#include "engine/tensor/computation.h"

namespace runnel {

/// The form that sketch rules see. It computes the same bytes from the same bytes, with:
/// no axis or dimension of size 1; bounds checks only where an index can leave its tensor; axes in
/// memory order; and, in a single stage, neighbouring axes that always move together merged into one.
/// A 1x1 convolution thereby becomes a matrix product.
Computation canonicalize(Computation computation, bool merge_neighbours = true);

/// Has an axis count groups of `members`, which must divide it. Returns the axis that it adds within a group.
std::string split_axis(Stage& stage, const std::string& axis, int64_t members);

/// Stores `tensor` with its dimensions in another order: new dimension d is old dimension `order[d]`.
void permute_tensor(Computation& computation, const std::string& tensor, const std::vector<size_t>& order);

/// Drops the bounds checks that cannot fail in `stage`.
Access without_needless_checks(Access access, const Shape& shape, const Stage& stage);

}  // namespace runnel
