#pragma once

#include <filesystem>

#include "engine/graph/given_inputs.h"

namespace runnel {

/// Reads an ONNX model. A `given` input fixes the symbolic dimensions that `dimensions` leaves open, and
/// becomes a constant if it decides a shape. Throws `InputError` that names the file and the nodes at fault.
Graph import_onnx(const std::filesystem::path& path, const DimensionBindings& dimensions, GivenInputs& given,
                  int revision = kGraphRevision);

/// Reads a file that holds one ONNX `TensorProto`.
HostTensor read_onnx_tensor(const std::filesystem::path& path);

}  // namespace runnel
