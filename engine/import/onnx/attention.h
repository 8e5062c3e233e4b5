#pragma once

#include "engine/import/onnx/converters.h"

/// The parts that ONNX's attention and ONNX Runtime's share.
namespace runnel::onnx_import {

/// As [batch, heads, positions, features], from that or from [batch, positions, heads x features].
Edge by_head(Edge x, int64_t heads);
/// Undoes `by_head`.
Edge with_rank_of(Edge y, Edge original);
/// Each head of `shared` serves a group of the heads of `x`.
Edge grouped_product(Edge x, Edge shared, bool transposed);
/// Minus infinity for each key that comes after its query, and otherwise 0.
Edge causal_mask(Graph& graph, const Size& queries, const Size& keys, const Size& past);
/// Turns the first `rotated` features of each head. The two tables have a row for each position, which
/// `positions` picks, or without those they are [batch, positions, angles].
Edge rotate(NodeReader& node, Edge x, int64_t rotated, bool adjacent, const Edges& cosines_and_sines,
            std::optional<Edge> positions);

}  // namespace runnel::onnx_import
