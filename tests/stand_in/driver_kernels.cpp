// The stand-in driver's modules, and what their kernels do.

#include <dlfcn.h>
#include <unistd.h>

#include <algorithm>
#include <string>

#include "tests/stand_in/driver_state.h"
#include "tests/stand_in/emulator.h"

using namespace runnel::testing::stand_in;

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

namespace {

/// What the kernel "double" works on.
constexpr int kElements = 4096;
constexpr double kKernelMs = 0x1p-6;
/// So long that a timing takes few runs.
constexpr double kEmulatedKernelMs = 16;

void execute(const std::string& behaviour, const float* x, float* y) {
  if (behaviour.starts_with("double"))
    std::transform(x, x + kElements, y, [](float value) { return 2 * value; });
  if (behaviour == "double_cold" && !state.cached.insert(x).second && state.is_timing)
    state.sticky = CUDA_ERROR_ILLEGAL_ADDRESS;
  if (behaviour == "sticky" || has_fault("sticky")) state.sticky = CUDA_ERROR_ILLEGAL_ADDRESS;
  while (behaviour == "hang" || has_fault("hang")) pause();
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

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
