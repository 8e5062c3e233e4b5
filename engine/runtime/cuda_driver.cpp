#include "engine/runtime/cuda_driver.h"

#include <dlfcn.h>
#include <fmt/core.h>

#include "engine/support/error.h"

namespace runnel {
namespace {

template <class Function>
void find_function(void* library, const char* name, Function& function) {
  function = reinterpret_cast<Function>(dlsym(library, name));
  if (function == nullptr) {
    throw InputError(
        fmt::format("the NVIDIA driver lacks {}: it is older than CUDA {}, which this build uses", name,
                    CUDA_VERSION / 1000));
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

void CudaDriver::check(CUresult result, std::string_view action) const {
  if (result != CUDA_SUCCESS) {
    throw SystemError(fmt::format("cannot {}: {}", action, error_name(*this, result)));
  }
}

}  // namespace runnel
