#pragma once

#include <filesystem>
#include <variant>

#include "engine/graph/given_inputs.h"

namespace runnel {

/// Reads an ONNX model. A `given` input fixes the symbolic dimensions that `dimensions` leaves open, and
/// becomes a constant if it decides a shape. Throws `InputError` that names the file and the nodes at fault.
Graph import_onnx(const std::filesystem::path& path, const DimensionBindings& dimensions, GivenInputs& given);

/// An input or an output as a model's file has it. A dimension is a number or a name.
struct DeclaredTensor {
  std::string name;
  DataType type;
  std::vector<std::variant<int64_t, std::string>> shape{};
};

/// The inputs and the outputs.
std::pair<std::vector<DeclaredTensor>, std::vector<DeclaredTensor>> read_onnx_signature(
    const std::filesystem::path& path);

/// A node as a model's file has it. One without a name goes by that of its first output.
struct NamedNode {
  std::string name;
  std::string op;
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
};

/// Those of the main graph, in the file's order. The nodes of a function stand in the place of its call.
std::vector<NamedNode> read_onnx_nodes(const std::filesystem::path& path);

/// Reads a file that holds one ONNX `TensorProto`.
HostTensor read_onnx_tensor(const std::filesystem::path& path);

}  // namespace runnel
