#pragma once

#include "engine/runtime/kernel_image.h"

namespace runnel {

/// Empty if this build's NVRTC compiles for sm_`architecture`.
std::string why_cuda_cannot_compile(int architecture);

struct Cubin {
  std::string bytes;
  GpuResources resources;
};

/// Throws `CompileError` with NVRTC's own report.
Cubin compile_cuda(const std::string& source, int architecture);

}  // namespace runnel
