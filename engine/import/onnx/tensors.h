#pragma once

#include <onnx/onnx_pb.h>

#include <filesystem>

#include "engine/graph/graph.h"

/// Reading `TensorProto`s, whether their data is inline, raw, or in a file beside `model`.
namespace runnel::onnx_import {

using TensorPointer = std::shared_ptr<const onnx::TensorProto>;

/// Throws `InputError` that names `what`, if Runnel lacks the type.
DataType type_of(int64_t code, const std::string& what);

HostTensor read_proto(const onnx::TensorProto& tensor, const std::filesystem::path& model);

/// Checks at once that the data exists and has the right size. It is read when asked for.
GraphValue constant_value(const TensorPointer& tensor, const std::filesystem::path& model);
GraphValue constant_value(const onnx::SparseTensorProto& tensor, const std::filesystem::path& model);

}  // namespace runnel::onnx_import
