#pragma once

#include <string>

namespace runnel {

/// Whether this build has NVRTC.
bool can_compile_cuda();

/// The cubin for sm_`architecture`. Throws `CompileError` with NVRTC's own report.
std::string compile_cuda(const std::string& source, int architecture);

}  // namespace runnel
