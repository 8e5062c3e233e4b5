#include "engine/codegen/codegen.h"

#include "engine/codegen/cuda/nvrtc.h"
#include "engine/codegen/cuda/source.h"
#include "engine/codegen/layout.h"
#include "engine/codegen/llvm/compile.h"

namespace runnel {

KernelImage compile(const LoopNest& nest, const Target& target) {
  KernelImage image = describe_kernel(nest);
  image.binary = target.is_gpu() ? compile_cuda(cuda_source(nest), target.gpu.architecture)
                                 : link_shared_object(cpu_object(nest, target.isa()));
  return image;
}

std::string source_of(const LoopNest& nest, const Target& target) {
  return target.is_gpu() ? cuda_source(nest) : cpu_ir(nest, target.isa());
}

}  // namespace runnel
