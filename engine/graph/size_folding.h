#pragma once

/// Following a model's shape arithmetic. Where fixed shapes fold into constants, ranges fold into formulas.

#include "engine/graph/edge.h"

namespace runnel {

/// A tensor of such elements. It is a constant if none of them varies, and otherwise a kernel can compute it.
Edge add_sizes(Graph& graph, const Shape& shape, const std::vector<Fraction>& elements,
               DataType type = DataType::Int64);

/// The result of a small computation on constants and on tensors of sizes, if formulas can state it exactly.
std::optional<Edge> fold_sizes(const Computation& computation, const Edges& operands, DataType type);

}  // namespace runnel
