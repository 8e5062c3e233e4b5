#pragma once

#include "engine/graph/onnx/node_reader.h"

namespace runnel::onnx_import {

/// Adds one ONNX node to the graph as tensor expressions, and returns its first output.
using Converter = std::function<ValueId(NodeReader&)>;
using ConverterTable = std::map<std::string, Converter>;

/// By ONNX operator name.
const ConverterTable& converters();

/// The part of the table for convolutions and pools.
ConverterTable window_converters();

/// A vector with one value for each channel, shaped to broadcast against `image`.
ValueId per_channel(Graph& graph, ValueId vector, ValueId image);
/// `x + bias`, under a label that task names leave out.
ValueId add_bias(Graph& graph, ValueId x, ValueId bias);

}  // namespace runnel::onnx_import
