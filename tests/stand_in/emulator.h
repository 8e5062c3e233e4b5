#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

/// What the stand-ins for NVRTC and for the driver share, so that kernels really run in a rehearsal.
namespace runnel::testing {

/// The stand-in for NVRTC gives this and then the CUDA source in place of a cubin.
constexpr std::string_view kEmulatedCubin = "emulated\n";

/// A source's kernels, compiled for the host.
class EmulatedModule {
 public:
  virtual ~EmulatedModule() = default;
  /// Takes the arguments as `cuLaunchKernel` does, and returns the launch for later.
  virtual std::function<void()> bind(const std::string& kernel, unsigned blocks, unsigned threads,
                                     void** arguments) const = 0;
};

/// The one symbol of libemulator.so, `emulate`. The caller owns the result, which is null after a failure.
using Emulate = EmulatedModule*(const char* source);

}  // namespace runnel::testing
