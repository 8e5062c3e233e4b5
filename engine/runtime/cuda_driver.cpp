#include "engine/runtime/cuda_driver.h"

#include <dlfcn.h>
#include <fmt/format.h>

#include <array>

#include "engine/runtime/machine.h"
#include "engine/support/error.h"

namespace runnel {
namespace {

std::string version_text(int version) { return fmt::format("{}.{}", version / 1000, version % 1000 / 10); }

template <class Function>
void find_function(void* library, const char* name, Function& function) {
  function = reinterpret_cast<Function>(dlsym(library, name));
  if (function == nullptr) {
    throw InputError(
        fmt::format("the NVIDIA driver lacks {}: it is older than CUDA {}, which this build uses", name,
                    version_text(CUDA_VERSION)));
  }
}

std::string error_name(const CudaDriver& driver, CUresult result) {
  const char* name = nullptr;
  return driver.cuGetErrorName(result, &name) == CUDA_SUCCESS
             ? name
             : fmt::format("error {}", static_cast<int>(result));
}

CudaDriver open_driver() {
  void* library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) throw InputError(fmt::format("no NVIDIA driver is installed ({})", dlerror()));
  // A driver loads the cubins of any toolkit of its own major version, or of an earlier one.
  decltype(&cuDriverGetVersion) get_version = nullptr;
  find_function(library, "cuDriverGetVersion", get_version);
  if (int version = 0; get_version(&version) == CUDA_SUCCESS && version / 1000 < CUDA_VERSION / 1000) {
    throw InputError(
        fmt::format("the NVIDIA driver supports CUDA {}, but this build uses CUDA {}; update the driver, or "
                    "build with an older toolkit",
                    version_text(version), version_text(CUDA_VERSION)));
  }
  CudaDriver driver;
#define RUNNEL_QUOTE(text) #text
#define RUNNEL_CUDA_FIND(name) find_function(library, RUNNEL_QUOTE(name), driver.name);
  RUNNEL_CUDA_FUNCTIONS(RUNNEL_CUDA_FIND)
  if (const CUresult result = driver.cuInit(0); result != CUDA_SUCCESS) {
    throw InputError(fmt::format("the NVIDIA driver finds no usable GPU ({})", error_name(driver, result)));
  }
  return driver;
}

Target probe(const CudaDriver& cuda, int ordinal) {
  CUdevice device = 0;
  cuda.check(cuda.cuDeviceGet(&device, ordinal), "open the GPU");
  const auto fact = [&](CUdevice_attribute which) {
    int value = 0;
    cuda.check(cuda.cuDeviceGetAttribute(&value, which, device), "query the GPU");
    return value;
  };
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

const CudaDriver& CudaDriver::get() {
  static const CudaDriver driver = open_driver();
  return driver;
}

void CudaDriver::check(CUresult result, std::string_view action) const {
  if (result != CUDA_SUCCESS) {
    throw SystemError(fmt::format("cannot {}: {}", action, error_name(*this, result)));
  }
}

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
