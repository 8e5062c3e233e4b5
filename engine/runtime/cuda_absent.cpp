// Takes the place of cuda_device.cpp in a build without the CUDA Toolkit.

#include "engine/runtime/device.h"
#include "engine/runtime/machine.h"
#include "engine/support/error.h"

namespace runnel {

constexpr const char* kNoToolkit = "this build has no CUDA support, because the CUDA Toolkit was not found";

std::vector<Target> probe_cuda_gpus() { throw InputError(kNoToolkit); }

std::unique_ptr<Device> open_cuda_device(const Target& /*target*/) { throw InputError(kNoToolkit); }

}  // namespace runnel
