// A libcuda.so.1 for tests. It keeps "GPU" memory on the host, holds callers to the driver API's rules,
// and fails on request. STAND_IN_FAULT names a fault of the machine: no_device, old_driver, no_memory,
// newer_gpu or second_revision (of a graph), or sticky or hang for every kernel. With "report" it prints what
// it was asked to do, and with "trace" each step on a stream. A module is a word that says what its kernel
// does: double, bad_launch, sticky, hang or few_threads. A real cubin or PTX loads too, and its kernels do
// nothing. Those of the stand-in for NVRTC run on the host. Its times are invented. Any number that is no
// stream of its own serves as one of the caller's.
//
// This file has the devices and their memory.

#include <algorithm>

#include "tests/stand_in/driver_state.h"

using namespace runnel::testing::stand_in;

namespace {

constexpr int kGpus = 2;
constexpr size_t kMemoryBytes = size_t{4} << 30U;

// The default stream keeps no order with the one that Runnel's kernels are on, so nothing may use it.
CUresult copy_on(CUstream stream, const char* step, void* to, const void* from, size_t bytes) {
  trace(step, stream);
  return stream == nullptr ? CUDA_ERROR_INVALID_VALUE
                           : enqueue(stream, [=] { std::memcpy(to, from, bytes); });
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): cuda.h has its own style of names.

CUresult cuDriverGetVersion(int* version) {
  *version = has_fault("old_driver") ? 11040 : CUDA_VERSION;
  return CUDA_SUCCESS;
}

CUresult cuInit(unsigned) {
  state.initialised = !has_fault("no_device");
  return state.initialised ? CUDA_SUCCESS : CUDA_ERROR_NO_DEVICE;
}

CUresult cuGetErrorName(CUresult error, const char** name) {
  static const std::map<CUresult, const char*> names{
      {CUDA_ERROR_NO_DEVICE, "CUDA_ERROR_NO_DEVICE"},
      {CUDA_ERROR_OUT_OF_MEMORY, "CUDA_ERROR_OUT_OF_MEMORY"},
      {CUDA_ERROR_ILLEGAL_ADDRESS, "CUDA_ERROR_ILLEGAL_ADDRESS"},
      {CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED"},
      {CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES, "CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES"}};
  *name = names.contains(error) ? names.at(error) : nullptr;
  return *name != nullptr ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuDeviceGetCount(int* count) {
  *count = kGpus;
  return state.initialised ? CUDA_SUCCESS : CUDA_ERROR_NOT_INITIALIZED;
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  *device = ordinal;
  return !state.initialised ? CUDA_ERROR_NOT_INITIALIZED
         : ordinal < kGpus  ? CUDA_SUCCESS
                            : CUDA_ERROR_INVALID_DEVICE;
}

CUresult cuDeviceGetName(char* name, int length, CUdevice) {
  std::snprintf(name, static_cast<size_t>(length), "Stand-in");
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute which, CUdevice) {
  static const std::map<CUdevice_attribute, int> facts{
      {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 8},
      {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 6},
      {CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 10},
      {CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR, 1536},
      {CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR, 16},
      {CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR, 65536},
      {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR, 102400},
      {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, 101376},
      {CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE, 1 << 20},
      {CU_DEVICE_ATTRIBUTE_CLOCK_RATE, 1500000},
      {CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE, 7000000},
      {CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH, 128}};
  *value = facts.contains(which) ? facts.at(which) : 0;
  return facts.contains(which) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
  state.device = device;
  if (state.context_users++ == 0) ++state.contexts;
  *context = reinterpret_cast<CUcontext>(&state);
  return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent(CUcontext context) {
  if (context == nullptr) return CUDA_ERROR_INVALID_VALUE;
  ++state.pushed_contexts;
  return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent(CUcontext*) {
  if (state.pushed_contexts == 0) return CUDA_ERROR_INVALID_CONTEXT;
  --state.pushed_contexts;
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease(CUdevice) {
  --state.context_users;
  return CUDA_SUCCESS;
}

CUresult cuDeviceTotalMem(size_t* bytes, CUdevice) {
  *bytes = kMemoryBytes;
  return CUDA_SUCCESS;
}

CUresult cuMemAlloc(CUdeviceptr* address, size_t bytes) {
  if (has_fault("no_memory") || bytes > kMemoryBytes) return CUDA_ERROR_OUT_OF_MEMORY;
  if (bytes == 0) return CUDA_ERROR_INVALID_VALUE;
  return outside_captures([&] {
    *address = std::bit_cast<CUdeviceptr>(std::calloc(bytes, 1));
    state.allocations[*address] = bytes;
  });
}

CUresult cuMemFree(CUdeviceptr address) {
  return outside_captures([&] {
    std::free(std::bit_cast<void*>(address));
    state.allocations.erase(address);
  });
}

// Only graphs have a use for these two. Their memory is NaN at the start of each replay.
CUresult cuMemAllocAsync(CUdeviceptr* address, size_t bytes, CUstream stream) {
  if (capture_of(stream) == nullptr) return CUDA_ERROR_NOT_SUPPORTED;
  const auto memory = std::make_shared<std::vector<char>>(bytes);
  *address = std::bit_cast<CUdeviceptr>(memory->data());
  state.borrowed[*address] = memory;
  return enqueue(stream, [memory] { std::ranges::fill(*memory, '\xff'); });
}

CUresult cuMemFreeAsync(CUdeviceptr address, CUstream stream) {
  return capture_of(stream) != nullptr && state.borrowed.erase(address) == 1 ? CUDA_SUCCESS
                                                                             : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuPointerGetAttribute(void* value, CUpointer_attribute which, CUdeviceptr address) {
  const auto next = state.allocations.upper_bound(address);
  if (which != CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL || next == state.allocations.begin() ||
      address >= std::prev(next)->first + std::prev(next)->second)
    return CUDA_ERROR_INVALID_VALUE;
  *static_cast<int*>(value) = state.device;
  return CUDA_SUCCESS;
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void* from, size_t bytes, CUstream stream) {
  return copy_on(stream, "upload", std::bit_cast<void*>(to), from, bytes);
}

CUresult cuMemcpyDtoHAsync(void* to, CUdeviceptr from, size_t bytes, CUstream stream) {
  return copy_on(stream, "download", to, std::bit_cast<const void*>(from), bytes);
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
  return copy_on(stream, "copy", std::bit_cast<void*>(to), std::bit_cast<const void*>(from), bytes);
}

CUresult cuMemsetD32Async(CUdeviceptr to, unsigned bits, size_t count, CUstream stream) {
  if (stream == nullptr) return CUDA_ERROR_INVALID_VALUE;
  return enqueue(stream, [=] { std::fill_n(std::bit_cast<unsigned*>(to), count, bits); });
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
