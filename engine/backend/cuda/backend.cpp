#include "engine/backend/cuda/device_model.h"
#include "engine/backend/cuda/nvrtc.h"
#include "engine/backend/cuda/rules.h"
#include "engine/backend/cuda/source.h"

namespace runnel {

Backend cuda_backend() {
  using namespace gpu;
  const auto source = [](std::span<const LoopNest> nests, const Target&) { return cuda_source(nests); };
  const auto run_nvrtc = [](const std::string& input, const Target& target) {
    Cubin cubin = compile_cuda(input, target.gpu.architecture);
    return Binary{std::move(cubin.bytes), cubin.resources};
  };
  const auto library_code = [](std::span<const LoopNest> nests, const Target& target) {
    const std::string text = cuda_source(nests);
    const Cubin cubin = compile_cuda(text, target.gpu.architecture);
    return LibraryCode{"kernels.cu", text, cubin.bytes, cubin.ptx};
  };
  const auto cache_bytes = [](const Target& target) {
    return std::array{kFirstCacheBytes, target.gpu.l2_bytes, target.gpu.l2_bytes};
  };
  return {.rules = {tiles_rule, rows_rule, direct_rule},
          .model = {kSectorBytes, cache_bytes, profile_access, profile_threads, limits, cycles, kLaunchCycles,
                    causes()},
          .networks = Pretraining::Gpu,
          .passes = gpu_passes(),
          .listings = {{"CUDA C++", cuda_code}, {"PTX", ptx_code}, {"SASS", sass_code}},
          .why_cannot_compile =
              [](const Target& target) { return why_cuda_cannot_compile(target.gpu.architecture); },
          .compiler_input = source,
          .run_compiler = run_nvrtc,
          .library_code = library_code};
}

}  // namespace runnel
