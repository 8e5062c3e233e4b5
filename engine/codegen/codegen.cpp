#include "engine/codegen/codegen.h"

#include "engine/codegen/cuda/nvrtc.h"
#include "engine/codegen/cuda/source.h"
#include "engine/codegen/layout.h"
#include "engine/codegen/llvm/compile.h"
#include "engine/codegen/toolchain.h"
#include "engine/support/error.h"

namespace runnel {

void check_compilable(const Target& target) {
  const std::string reason =
      target.is_gpu() ? why_cuda_cannot_compile(target.gpu.architecture) : why_cpu_cannot_compile();
  if (!reason.empty()) throw InputError("cannot compile for " + target.description() + ": " + reason);
  if (!target.is_gpu()) tool_for(target.isa(), "ld");
}

std::string compiler_input(const LoopNest& nest, const Target& target) {
  return target.is_gpu() ? cuda_source(nest) : cpu_bitcode({&nest, 1}, target.isa());
}

Binary run_compiler(const std::string& input, const Target& target) {
  if (!target.is_gpu()) return {cpu_shared_object(input, target.isa())};
  Cubin cubin = compile_cuda(input, target.gpu.architecture);
  return {std::move(cubin.bytes), cubin.resources};
}

KernelImage image_of(const LoopNest& nest, Binary binary) {
  KernelImage image = describe_kernel(nest);
  image.binary = std::move(binary.bytes);
  image.resources = binary.resources;
  return image;
}

KernelImage compile(const LoopNest& nest, const Target& target) {
  return image_of(nest, run_compiler(compiler_input(nest, target), target));
}

std::string source_of(const LoopNest& nest, const Target& target) {
  return target.is_gpu() ? cuda_source(nest) : cpu_ir(nest, target.isa());
}

}  // namespace runnel
