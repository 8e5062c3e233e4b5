#pragma once

#include <cuda.h>

#include <string_view>

namespace runnel {

// cuda.h maps plain names to versioned ones, such as cuEventDestroy to cuEventDestroy_v2, with macros. Both
// the members below and the names looked up in the library go through them, so the two always agree.
// clang-format off
#define RUNNEL_CUDA_FUNCTIONS(X)                                                                         \
  X(cuInit) X(cuGetErrorName) X(cuDeviceGet) X(cuDeviceGetName) X(cuDeviceGetAttribute)                  \
  X(cuDeviceGetCount) X(cuDeviceTotalMem) X(cuMemsetD32Async) X(cuStreamSynchronize) \
  X(cuEventCreate) X(cuEventDestroy) X(cuEventRecordWithFlags) X(cuEventElapsedTime)
// clang-format on

/// What probing and timing need of the driver API, beyond the C runtime. It is found in `libcuda.so.1` at run
/// time, so that Runnel starts on machines without it.
struct CudaDriver {
#define RUNNEL_CUDA_MEMBER(name) decltype(&::name) name = nullptr;  // NOLINT(bugprone-macro-parentheses)
  RUNNEL_CUDA_FUNCTIONS(RUNNEL_CUDA_MEMBER)
#undef RUNNEL_CUDA_MEMBER

  /// The initialised driver. Throws `InputError` that says why if there is no driver or no GPU.
  static const CudaDriver& get();

  /// Throws `SystemError` with the driver's name for `result`, unless that is success.
  void check(CUresult result, std::string_view action) const;
};

}  // namespace runnel
