// Takes the place of nvrtc.cpp in a build without the CUDA Toolkit.

#include "engine/codegen/cuda/nvrtc.h"
#include "engine/support/error.h"

namespace runnel {

bool can_compile_cuda() { return false; }

std::string compile_cuda(const std::string& /*source*/, int /*architecture*/) {
  throw InputError("this build has no CUDA support, because the CUDA Toolkit was not found");
}

}  // namespace runnel
