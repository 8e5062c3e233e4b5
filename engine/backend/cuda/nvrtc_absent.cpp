// Takes the place of nvrtc.cpp in a build without the CUDA Toolkit.

#include "engine/backend/cuda/nvrtc.h"
#include "engine/support/error.h"

namespace runnel {

std::string why_cuda_cannot_compile(int /*architecture*/) {
  return "this build has no CUDA support, because the CUDA Toolkit was not found";
}

Cubin compile_cuda(const std::string& /*source*/, int architecture, bool /*with_lines*/) {
  throw InputError(why_cuda_cannot_compile(architecture));
}

}  // namespace runnel
