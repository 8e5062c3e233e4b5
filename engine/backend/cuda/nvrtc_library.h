#pragma once

#include <nvrtc.h>

namespace runnel {

// clang-format off
#define RUNNEL_NVRTC_FUNCTIONS(X)                                                                     \
  X(nvrtcVersion) X(nvrtcGetErrorString) X(nvrtcGetNumSupportedArchs) X(nvrtcGetSupportedArchs)       \
  X(nvrtcCreateProgram) X(nvrtcDestroyProgram) X(nvrtcCompileProgram) X(nvrtcGetProgramLogSize)       \
  X(nvrtcGetProgramLog) X(nvrtcGetCUBINSize) X(nvrtcGetCUBIN) X(nvrtcGetPTXSize) X(nvrtcGetPTX)
// clang-format on

/// NVRTC, found at run time like the driver, so that Runnel starts on machines without it.
struct NvrtcLibrary {
#define RUNNEL_NVRTC_MEMBER(name) decltype(&::name) name = nullptr;  // NOLINT(bugprone-macro-parentheses)
  RUNNEL_NVRTC_FUNCTIONS(RUNNEL_NVRTC_MEMBER)
#undef RUNNEL_NVRTC_MEMBER

  /// Throws `SystemError` that says where it looked, if there is none of the build's major version.
  static const NvrtcLibrary& get();
};

}  // namespace runnel
