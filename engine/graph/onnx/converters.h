#pragma once

#include "engine/graph/onnx/node_reader.h"

namespace runnel::onnx_import {

/// What a later opset does to an operator cannot be known, so such a model is refused.
constexpr int64_t kNewestOpset = 29;

/// Adds one ONNX node to the graph as tensor expressions, and returns its outputs.
using Converter = std::function<Edges(NodeReader&)>;
using ConverterTable = std::map<std::string, Converter>;

/// By operator name. One of another domain than ONNX's own has that in front, as in "com.microsoft.Gelu".
const ConverterTable& converters();
/// Before this opset, the operator had other inputs or another meaning.
int64_t oldest_opset(const std::string& op_type);

// The parts of the table.
ConverterTable arithmetic_converters();
ConverterTable function_converters();
ConverterTable ranking_converters();
ConverterTable scatter_converters();
ConverterTable image_converters();
ConverterTable recurrent_converters();
ConverterTable fused_converters();
ConverterTable shape_converters();
ConverterTable index_converters();
ConverterTable reduction_converters();
ConverterTable norm_converters();
ConverterTable window_converters();
Edges convert_attention(NodeReader& node);
Edges convert_einsum(NodeReader& node);
Edges convert_grouped_attention(NodeReader& node);
Edges convert_resize(NodeReader& node);
Edges convert_rotary_embedding(NodeReader& node);

/// `x`. If it has an integer type, it is checked to fit that, and the precision in which it was computed.
Edge exact(NodeReader& node, Edge x);
/// For an operand that a kernel only compares or picks. A constant with integers beyond 2^24, such as the
/// largest int64 for "no limit", becomes float32: rounded, it still lies beyond every integer of a kernel.
Edge as_comparable(Edge x);
/// `sum` of the operands. For integers, every partial sum is checked as by `exact`.
Edge exact_sum(NodeReader& node, const Edges& operands, const std::function<Edge(const Edges&)>& sum);
/// Checks rows of indices, which lie along the last dimension, against the dimensions that they address.
void require_index_rows(NodeReader& node, Edge indices, const Shape& addressed);
/// The position that one such row names, once those dimensions count as one.
Value flat_position(const std::string& indices, Indices row, const Shape& addressed);
/// Rounded toward zero.
Value truncated(const Value& x);

}  // namespace runnel::onnx_import
