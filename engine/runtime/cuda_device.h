#pragma once

#include "engine/runtime/device.h"

namespace runnel {

/// The facts of every GPU; never none. Throws `InputError` that says why if there is none to use: a build
/// without the CUDA Toolkit, no driver, a driver that is too old, or no device.
std::vector<Target> probe_cuda_gpus();

/// Only the thread that opens a GPU may use it.
std::unique_ptr<Device> open_cuda_device(int ordinal);

}  // namespace runnel
