#include "engine/codegen/codegen.h"

#include "engine/codegen/cuda/nvrtc.h"
#include "engine/codegen/cuda/source.h"
#include "engine/codegen/layout.h"
#include "engine/codegen/llvm/compile.h"
#include "engine/support/error.h"

namespace runnel {

void check_compilable(const Target& target) {
  const std::string reason =
      target.is_gpu() ? why_cuda_cannot_compile(target.gpu.architecture) : why_cpu_cannot_compile();
  if (!reason.empty()) throw InputError("cannot compile for " + target.description() + ": " + reason);
}

KernelImage compile(const LoopNest& nest, const Target& target) {
  KernelImage image = describe_kernel(nest);
  if (target.is_gpu()) {
    Cubin cubin = compile_cuda(cuda_source(nest), target.gpu.architecture);
    image.binary = std::move(cubin.bytes);
    image.resources = cubin.resources;
  } else {
    image.binary = link_shared_object(cpu_object(nest, target.isa()));
  }
  return image;
}

std::string source_of(const LoopNest& nest, const Target& target) {
  return target.is_gpu() ? cuda_source(nest) : cpu_ir(nest, target.isa());
}

}  // namespace runnel
