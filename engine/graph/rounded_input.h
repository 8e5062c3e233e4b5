#pragma once

#include "engine/graph/edge.h"
#include "engine/graph/rounding.h"

/// The kernels that round a product's input in each run. They are ordinary nodes, so every device has them,
/// and the trials check the product of the whole numbers exactly.
namespace runnel {

struct RoundedInput {
  Edge codes;  ///< As [positions..., blocks, terms].
  Edge steps;  ///< The same without the terms. With `Input::Rows`, a dimension that shares one has size 1.
  std::optional<Edge> means{};  ///< Of each block's codes, for weights of four bits.
};

/// `element` gives an element of `x` by its `positions` and its channel, and is 0 past the last channel. The
/// positions in `summed` change within one sum. A code is `zero` for a value of 0.
RoundedInput round_input(
    Edge x, const Shape& positions, int64_t channels, const std::set<size_t>& summed,
    const std::function<Access(const Indices& position, const Formula& channel)>& element,
    const BlockForm& form, int zero);

}  // namespace runnel
