#pragma once

#include "engine/import/onnx/import.h"

namespace runnel {

/// Reads a NumPy `.npy` file, in either byte order and either memory order, or else an ONNX `.pb` tensor.
/// Throws `InputError` that names the fault.
HostTensor read_tensor(const std::filesystem::path& path);

/// The arrays of a NumPy `.npz` file, by their keys. Throws `InputError` that names the fault.
std::map<std::string, HostTensor> read_npz(const std::filesystem::path& path);

void write_npy(const std::filesystem::path& path, const HostTensor& tensor);

/// Reads "[NAME=]FILE" items.
GivenInputs read_given_inputs(const std::vector<std::string>& items);

}  // namespace runnel
