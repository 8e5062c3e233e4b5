// A libcuda.so.1 for tests. It keeps "GPU" memory on the host, holds callers to the driver API's rules,
// and fails on request. STAND_IN_FAULT names a fault of the machine: no_device, old_driver, no_memory,
// newer_gpu or second_revision (of a graph), or sticky or hang for every kernel. With "report" it prints what
// it was asked to do, and with "trace" each step on a stream. A module is a word that says what its kernel
// does: double, bad_launch, sticky, hang or few_threads. A real cubin or PTX loads too, and its kernels do
// nothing. Those of the stand-in for NVRTC run on the host. Its times are invented. Any number that is no
// stream of its own serves as one of the caller's.

#include <cuda.h>
#include <dlfcn.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "tests/stand_in/emulator.h"

struct CUfunc_st {
  CUmod_st* module;
  std::string name;
};
struct CUmod_st {
  std::string behaviour;
  int shared_allowed = 48 * 1024;
  std::unique_ptr<runnel::testing::EmulatedModule> emulated{};
  std::map<std::string, std::unique_ptr<CUfunc_st>> functions{};
};
struct CUgraphNode_st {
  size_t position;
};
struct CUgraph_st {
  std::vector<std::function<void()>> launches;
  std::vector<std::shared_ptr<CUgraphNode_st>> nodes;  ///< Those that a caller has asked for.
};
struct CUgraphExec_st {
  std::vector<std::function<void()>> launches;
  std::map<CUgraphNode, std::weak_ptr<CUgraphNode_st>> nodes{};  ///< They end with the graph that has them.
};

struct Capture {
  CUstream origin;
  CUstreamCaptureMode mode;
  CUgraph_st graph{};
  CUgraphNode last_node = nullptr;
  bool is_invalidated = false;
  std::set<CUstream> unjoined{};  ///< Other streams that have entered it, and not been waited for since.
};

struct CUevent_st {
  double reached_ms = 0;
  CUstream stream = nullptr;  ///< Of its last record, and the capture that this was in.
  std::weak_ptr<Capture> capture{};
};
struct CUstream_st {};

namespace {

constexpr int kGpus = 2;
/// What the kernel "double" works on.
constexpr int kElements = 4096;
constexpr size_t kMemoryBytes = size_t{4} << 30U;
constexpr double kGraphLaunchMs = 0.5;
constexpr double kKernelMs = 0x1p-6;
/// So long that a timing takes few runs.
constexpr double kEmulatedKernelMs = 16;

bool has_fault(const char* fault) {
  const char* chosen = std::getenv("STAND_IN_FAULT");
  return chosen != nullptr && std::strcmp(chosen, fault) == 0;
}

struct State {
  bool initialised = false;
  int pushed_contexts = 0;
  bool has_emulated = false;
  int device = -1;
  int context_users = 0;
  int contexts = 0;
  double clock_ms = 0;
  CUresult sticky = CUDA_SUCCESS;
  std::set<CUstream> streams;
  std::map<CUstream, std::shared_ptr<Capture>> captures;
  std::map<CUdeviceptr, std::shared_ptr<std::vector<char>>> borrowed;  ///< By a capture, and not yet freed.
  int launches = 0;
  int graph_launches = 0;
  std::map<CUdeviceptr, size_t> allocations;
  bool is_timing = false;         ///< Between two events.
  std::set<const float*> cached;  ///< What "double_cold" has read since the last eviction.

  ~State() {
    if (has_emulated) std::fprintf(stderr, "%d context(s) of the stand-in\n", contexts);
    if (has_fault("report")) {
      std::fprintf(stderr, "device %d, %d lone launches, %d graph launches, %zu leaks\n", device, launches,
                   graph_launches, allocations.size() + borrowed.size());
    }
  }
} state;

thread_local CUstreamCaptureMode capture_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;

/// Runs a call that needs a healthy context.
template <class Action>
CUresult in_context(const Action& action) {
  if (state.pushed_contexts == 0) return CUDA_ERROR_INVALID_CONTEXT;
  if (state.sticky == CUDA_SUCCESS) action();
  return state.sticky;
}

Capture* capture_of(CUstream stream) {
  return state.captures.contains(stream) ? state.captures.at(stream).get() : nullptr;
}

CUresult invalidate(Capture& capture, CUresult error) {
  capture.is_invalidated = true;
  return error;
}

/// The same for a call that is unsafe beside any stream's capture, unless that or the thread is relaxed.
template <class Action>
CUresult outside_captures(const Action& action) {
  for (const auto& [stream, capture] : state.captures) {
    if (capture->mode != CU_STREAM_CAPTURE_MODE_RELAXED && capture_mode != CU_STREAM_CAPTURE_MODE_RELAXED)
      return invalidate(*capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  }
  return in_context(action);
}

/// Work on a stream joins its capture, if it has one.
CUresult enqueue(CUstream stream, const std::function<void()>& work) {
  Capture* capture = capture_of(stream);
  if (capture == nullptr) return in_context(work);
  if (capture->is_invalidated) return CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
  return in_context([&] { capture->graph.launches.push_back(work); });
}

void execute(const std::string& behaviour, const float* x, float* y) {
  if (behaviour.starts_with("double"))
    std::transform(x, x + kElements, y, [](float value) { return 2 * value; });
  if (behaviour == "double_cold" && !state.cached.insert(x).second && state.is_timing)
    state.sticky = CUDA_ERROR_ILLEGAL_ADDRESS;
  if (behaviour == "sticky" || has_fault("sticky")) state.sticky = CUDA_ERROR_ILLEGAL_ADDRESS;
  while (behaviour == "hang" || has_fault("hang")) pause();
}

void trace(const char* step, CUstream stream) {
  if (!has_fault("trace")) return;
  if (state.streams.contains(stream)) {
    std::fprintf(stderr, "%s; ", step);
  } else {
    std::fprintf(stderr, "%s on %zu; ", step, std::bit_cast<size_t>(stream));
  }
}

// The default stream keeps no order with the one that Runnel's kernels are on, so nothing may use it.
CUresult copy_on(CUstream stream, const char* step, void* to, const void* from, size_t bytes) {
  trace(step, stream);
  return stream == nullptr ? CUDA_ERROR_INVALID_VALUE
                           : enqueue(stream, [=] { std::memcpy(to, from, bytes); });
}

CUmod_st& module_of(CUfunction function) { return *function->module; }

std::function<void()> work_of(CUfunction function, unsigned blocks, unsigned threads, void** arguments) {
  const CUmod_st& module = module_of(function);
  if (function->name == "read_all") return [] { state.cached.clear(); };
  if (module.emulated) {
    return [launch = module.emulated->bind(function->name, blocks, threads, arguments)] {
      launch();
      state.clock_ms += kEmulatedKernelMs;
    };
  }
  return [behaviour = module.behaviour, x = *static_cast<float**>(arguments[0]),
          y = *static_cast<float**>(arguments[1])] {
    execute(behaviour, x, y);
    state.clock_ms += kKernelMs;
  };
}

runnel::testing::EmulatedModule* emulate(const char* source) {
  void* function = dlsym(dlopen("libemulator.so", RTLD_NOW), "emulate");
  state.has_emulated = true;
  return function == nullptr ? nullptr : reinterpret_cast<runnel::testing::Emulate*>(function)(source);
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

CUresult cuModuleLoadData(CUmodule* module, const void* image) {
  const std::string_view text = static_cast<const char*>(image);
  if (has_fault("newer_gpu") && text.find(" .entry ") == std::string_view::npos)
    return CUDA_ERROR_NO_BINARY_FOR_GPU;
  auto made = std::make_unique<CUmod_st>(CUmod_st{std::string(text.substr(0, text.find('\n')))});
  if (text.starts_with(runnel::testing::kEmulatedCubin)) {
    made->emulated.reset(emulate(&text[runnel::testing::kEmulatedCubin.size()]));
    if (!made->emulated) return CUDA_ERROR_INVALID_IMAGE;
  }
  return outside_captures([&] { *module = made.release(); });
}
CUresult cuModuleUnload(CUmodule module) {
  if (has_fault("trace")) std::fputs("unload; ", stderr);
  return outside_captures([&] { delete module; });
}
CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
  return in_context([&] {
    *function = module->functions.try_emplace(name, new CUfunc_st{module, name}).first->second.get();
  });
}

CUresult cuFuncGetAttribute(int* value, CUfunction_attribute, CUfunction function) {
  return in_context([&] { *value = module_of(function).behaviour == "few_threads" ? 64 : 1024; });
}

CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute, int value) {
  return in_context([&] { module_of(function).shared_allowed = value; });
}

CUresult cuLaunchKernel(CUfunction function, unsigned blocks, unsigned, unsigned, unsigned threads, unsigned,
                        unsigned, unsigned shared_bytes, CUstream stream, void** arguments, void**) {
  const CUmod_st& module = module_of(function);
  if (module.behaviour == "bad_launch") return CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES;
  if (static_cast<int>(shared_bytes) > module.shared_allowed) return CUDA_ERROR_INVALID_VALUE;
  if (capture_of(stream) == nullptr) ++state.launches;
  return enqueue(stream, work_of(function, blocks, threads, arguments));
}

CUresult cuStreamCreate(CUstream* stream, unsigned) {
  return in_context([&] { state.streams.insert(*stream = new CUstream_st); });
}

// Waiting for a captured event draws a stream into that capture. A captured stream can wait for no other.
CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned) {
  trace("wait", stream);
  if (event == nullptr) return CUDA_ERROR_INVALID_HANDLE;
  const std::shared_ptr<Capture> theirs = event->capture.lock();
  if (Capture* own = capture_of(stream); own != nullptr && own != theirs.get())
    return invalidate(*own, CUDA_ERROR_STREAM_CAPTURE_ISOLATION);
  return in_context([&] {
    if (!theirs) return;
    state.captures[stream] = theirs;
    theirs->unjoined.erase(event->stream);
    if (stream != theirs->origin) theirs->unjoined.insert(stream);
  });
}

CUresult cuStreamSynchronize(CUstream stream) {
  trace("synchronize", stream);
  if (Capture* capture = capture_of(stream))
    return invalidate(*capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  return outside_captures([] {});
}

CUresult cuStreamDestroy(CUstream stream) {
  return in_context([&] {
    if (state.streams.erase(stream) == 1) delete stream;
  });
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode* mode) {
  std::swap(*mode, capture_mode);
  return CUDA_SUCCESS;
}

CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus* status) {
  return in_context([&] {
    *status = CU_STREAM_CAPTURE_STATUS_NONE;
    if (const Capture* capture = capture_of(stream))
      *status =
          capture->is_invalidated ? CU_STREAM_CAPTURE_STATUS_INVALIDATED : CU_STREAM_CAPTURE_STATUS_ACTIVE;
  });
}

CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode mode) {
  if (stream == nullptr) return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
  if (capture_of(stream) != nullptr) return CUDA_ERROR_ILLEGAL_STATE;
  return in_context([&] { state.captures[stream] = std::make_shared<Capture>(Capture{stream, mode}); });
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph* graph) {
  *graph = nullptr;
  if (capture_of(stream) == nullptr) return CUDA_ERROR_ILLEGAL_STATE;
  const std::shared_ptr<Capture> capture = state.captures.at(stream);
  if (stream != capture->origin) return CUDA_ERROR_STREAM_CAPTURE_UNMATCHED;
  std::erase_if(state.captures, [&](const auto& entry) { return entry.second == capture; });
  if (capture->is_invalidated) return CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
  if (!capture->unjoined.empty()) return CUDA_ERROR_STREAM_CAPTURE_UNJOINED;
  *graph = new CUgraph_st(capture->graph);
  return CUDA_SUCCESS;
}

// CUDA 13's header no longer declares this form, which every driver since 11.3 has.
extern "C" CUresult cuStreamGetCaptureInfo_v2(CUstream stream, CUstreamCaptureStatus* status, cuuint64_t*,
                                              CUgraph*, const CUgraphNode** ends, size_t* count) {
  Capture* capture = capture_of(stream);
  *count = capture == nullptr || capture->graph.launches.empty() ? 0 : 1;
  if (*count == 1) {
    capture->graph.nodes.push_back(
        std::make_shared<CUgraphNode_st>(CUgraphNode_st{capture->graph.launches.size() - 1}));
    *ends = &(capture->last_node = capture->graph.nodes.back().get());
  }
  return cuStreamIsCapturing(stream, status);
}

CUresult cuGraphInstantiate(CUgraphExec* ready, CUgraph graph, unsigned long long) {
  if (has_fault("trace")) std::fputs("instantiate; ", stderr);
  return in_context([&] {
    *ready = new CUgraphExec_st{graph->launches};
    for (const auto& node : graph->nodes) (*ready)->nodes[node.get()] = node;
  });
}
CUresult cuGraphDestroy(CUgraph graph) {
  return in_context([&] { delete graph; });
}
CUresult cuGraphExecDestroy(CUgraphExec ready) {
  return in_context([&] { delete ready; });
}

CUresult cuGraphExecKernelNodeSetParams(CUgraphExec ready, CUgraphNode node,
                                        const CUDA_KERNEL_NODE_PARAMS* launch) {
  static int revisions = 0;
  if (has_fault("second_revision") && ++revisions == 2) return CUDA_ERROR_OUT_OF_MEMORY;
  if (ready->nodes[node].expired() || launch->gridDimX == 0) return CUDA_ERROR_INVALID_VALUE;
  return in_context([&] {
    ready->launches[node->position] =
        work_of(launch->func, launch->gridDimX, launch->blockDimX, launch->kernelParams);
  });
}

// As on a GPU, a kernel's fault shows only in later calls.
CUresult cuGraphLaunch(CUgraphExec ready, CUstream stream) {
  trace("graph", stream);
  if (Capture* capture = capture_of(stream))
    return invalidate(*capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  const CUresult before = in_context([] { ++state.graph_launches; });
  state.clock_ms += kGraphLaunchMs;
  for (const auto& launch : ready->launches) in_context(launch);
  return before;
}

CUresult cuEventCreate(CUevent* event, unsigned) {
  return in_context([&] { *event = new CUevent_st; });
}

CUresult cuEventDestroy(CUevent event) {
  return in_context([&] { delete event; });
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
  trace("record", stream);
  if (event == nullptr) return CUDA_ERROR_INVALID_HANDLE;
  return in_context([&] {
    event->stream = stream;
    event->capture = state.captures.contains(stream) ? state.captures.at(stream) : nullptr;
  });
}

// Without the flag, a captured event only orders the graph's nodes, and has no time.
CUresult cuEventRecordWithFlags(CUevent event, CUstream stream, unsigned flags) {
  if ((capture_of(stream) != nullptr) != (flags == CU_EVENT_RECORD_EXTERNAL)) return CUDA_ERROR_INVALID_VALUE;
  return enqueue(stream, [event] {
    event->reached_ms = state.clock_ms;
    state.is_timing = !state.is_timing;
  });
}

CUresult cuEventElapsedTime(float* milliseconds, CUevent start, CUevent end) {
  return in_context([&] { *milliseconds = static_cast<float>(end->reached_ms - start->reached_ms); });
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
