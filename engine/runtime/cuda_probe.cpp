#include <array>

#include "engine/runtime/cuda_device.h"
#include "engine/runtime/cuda_driver.h"
#include "engine/support/error.h"

namespace runnel {
namespace {

Target probe(const CudaDriver& cuda, int ordinal) {
  const CUdevice device = cuda.device(ordinal);
  const auto fact = [&](CUdevice_attribute which) { return cuda.attribute(device, which); };
  std::array<char, 256> name{};
  cuda.check(cuda.cuDeviceGetName(name.data(), name.size() - 1, device), "query the GPU");
  size_t memory_bytes = 0;
  cuda.check(cuda.cuDeviceTotalMem(&memory_bytes, device), "query the GPU");
  // Clocks are in kHz and the bus's width in bits, and memory moves data on both edges of its clock.
  const double bandwidth_gb_s = 2e-6 * fact(CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE) *
                                fact(CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH) / 8;
  // Some integrated GPUs report no memory clock.
  constexpr double kIntegratedBandwidth = 100;
  return {DeviceKind::Cuda,
          name.data(),
          fact(CU_DEVICE_ATTRIBUTE_CLOCK_RATE) * 1e-6,
          {},
          {.architecture = 10 * fact(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
                           fact(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR),
           .multiprocessors = fact(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT),
           .threads_per_multiprocessor = fact(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR),
           .blocks_per_multiprocessor = fact(CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR),
           .registers_per_multiprocessor = fact(CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR),
           .shared_bytes_per_multiprocessor = fact(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR),
           .shared_bytes_per_block = fact(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN),
           .l2_bytes = fact(CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE),
           .bandwidth_gb_s = bandwidth_gb_s > 0 ? bandwidth_gb_s : kIntegratedBandwidth,
           .ordinal = ordinal,
           .memory_bytes = static_cast<int64_t>(memory_bytes)}};
}

}  // namespace

std::vector<Target> probe_cuda_gpus() {
  const CudaDriver& cuda = CudaDriver::get();
  int count = 0;
  cuda.check(cuda.cuDeviceGetCount(&count), "count the GPUs");
  if (count == 0) throw InputError("the NVIDIA driver finds no usable GPU");
  std::vector<Target> gpus(static_cast<size_t>(count));
  for (int ordinal = 0; ordinal < count; ++ordinal) gpus[static_cast<size_t>(ordinal)] = probe(cuda, ordinal);
  return gpus;
}

}  // namespace runnel
