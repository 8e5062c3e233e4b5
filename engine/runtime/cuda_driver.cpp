#include "engine/runtime/cuda_driver.h"

#include <dlfcn.h>
#include <fmt/format.h>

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

}  // namespace

const CudaDriver& CudaDriver::get() {
  static const CudaDriver driver = open_driver();
  return driver;
}

CUdevice CudaDriver::device(int ordinal) const {
  CUdevice handle = 0;
  check(cuDeviceGet(&handle, ordinal), "open the GPU");
  return handle;
}

int CudaDriver::attribute(CUdevice device, CUdevice_attribute which) const {
  int value = 0;
  check(cuDeviceGetAttribute(&value, which, device), "query the GPU");
  return value;
}

void CudaDriver::check(CUresult result, std::string_view action) const {
  if (result != CUDA_SUCCESS) {
    throw SystemError(fmt::format("cannot {}: {}", action, error_name(*this, result)));
  }
}

}  // namespace runnel
