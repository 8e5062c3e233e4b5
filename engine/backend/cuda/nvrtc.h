#pragma once

#include "engine/runtime/kernel_image.h"

namespace runnel {

/// Empty if NVRTC is installed, and compiles for sm_`architecture`.
std::string why_cuda_cannot_compile(int architecture);

struct Cubin {
  std::string bytes;
  GpuResources resources;
  std::string ptx;  ///< With a final zero. A driver compiles it for any later architecture.
};

/// Throws `CompileError` with NVRTC's own report. `with_lines` adds each instruction's line of the source.
Cubin compile_cuda(const std::string& source, int architecture, bool with_lines = false);

}  // namespace runnel
