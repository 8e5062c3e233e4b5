#include "engine/runtime/device.h"

#include "engine/runtime/cpu_device.h"
#include "engine/runtime/cuda_device.h"

namespace runnel {

std::unique_ptr<Device> open_device(const Target& target) {
  return target.is_gpu() ? open_cuda_device(target.gpu.ordinal) : open_cpu_device(target.cpu);
}

}  // namespace runnel
