#pragma once

#include <onnx/onnx_pb.h>

#include <filesystem>

#include "engine/graph/graph.h"

/// Reading `TensorProto`s, whether their data is inline, raw, or in a file under `folder`.
namespace runnel::onnx_import {

using TensorPointer = std::shared_ptr<const onnx::TensorProto>;

std::string type_name(int data_type);
Shape shape_of(const onnx::TensorProto& tensor);

/// Checks at once that the data exists and has the right size, and reads it when asked.
ConstantData float_data(const TensorPointer& tensor, const std::filesystem::path& folder);
std::vector<int64_t> integer_data(const onnx::TensorProto& tensor, const std::filesystem::path& folder);

/// The tensor that a Constant node holds, in whichever attribute.
TensorPointer tensor_of_constant(const onnx::NodeProto& node);

}  // namespace runnel::onnx_import
