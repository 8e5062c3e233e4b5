#pragma once

#include "engine/runtime/device.h"

namespace runnel {

/// The facts of the first GPU. Throws `InputError` that says why if there is none to use: a build
/// without the CUDA Toolkit, no driver, or no device.
Target probe_cuda_gpu();

/// The first GPU. Only the thread that opens it may use it.
std::unique_ptr<Device> open_cuda_device();

}  // namespace runnel
