#pragma once

#include "engine/import/onnx/node_reader.h"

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
ConverterTable quantized_converters();
Edges convert_attention(NodeReader& node);
Edges convert_einsum(NodeReader& node);
Edges convert_grouped_attention(NodeReader& node);
Edges convert_resize(NodeReader& node);
Edges convert_rotary_embedding(NodeReader& node);

/// For an operator that only picks elements of its first input. If that is dequantised, it picks among the
/// integers. With `moves_parameters`, it also takes scales that change along an axis.
Converter keeping_integers(const Converter& converter, bool moves_parameters);

/// `multiply` with a vector as a matrix of one row or column, which the result then loses again.
Edge product_of_matrices(Edge x, Edge w, const std::function<Edge(Edge, Edge)>& multiply);
/// `integer_convolution`, with the node's windows and groups.
Edge convolve_integers(NodeReader& node, Edge x, Edge x_zero, Edge w, Edge w_zero);

/// Checks rows of indices, which lie along the last dimension, against the dimensions that they address.
void require_index_rows(NodeReader& node, Edge indices, const Shape& addressed);
/// The position that one such row names, once those dimensions count as one.
Value flat_position(const std::string& indices, Indices row, const Shape& addressed);

/// `counting_pads` is what `count_include_pad` means.
Converter average_pool(operators::Pooling counting_pads);

}  // namespace runnel::onnx_import
