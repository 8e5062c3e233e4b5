#pragma once

#include <filesystem>

#include "engine/graph/graph.h"

namespace runnel {

/// Sizes for a model's symbolic dimensions, by name.
using DimensionBindings = std::map<std::string, int64_t>;

/// Reads a float32 ONNX model. Throws `InputError` that names the file, the node or the operator at fault.
Graph import_onnx(const std::filesystem::path& path, const DimensionBindings& dimensions = {});

struct HostTensor {
  Shape shape;
  std::vector<float> values;
};

/// Reads a file that holds one ONNX `TensorProto` of floats.
HostTensor read_onnx_tensor(const std::filesystem::path& path);

}  // namespace runnel
