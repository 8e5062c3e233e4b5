#pragma once

#include <map>
#include <memory>
#include <span>

#include "engine/runtime/kernel_image.h"
#include "engine/support/files.h"

namespace runnel::testing {

enum class ThreadOrder : uint8_t { Forward, Backward };

/// If so, the emitted source is compiled with the sanitizer too.
bool under_address_sanitizer();

/// The number of parameters of each kernel in emitted source.
std::map<std::string, size_t> kernels_in(const std::string& source);

/// Emitted CUDA source, compiled by the host's compiler. A block runs as one fiber for each
/// thread, and a warp runs until its next barrier. This checks results, and says nothing of speed.
class CudaOnHost {
 public:
  /// All sources go through one run of the compiler.
  explicit CudaOnHost(const std::vector<std::string>& sources);

  /// Throws if some threads of a block end while others wait at a barrier.
  void run(size_t program, const std::vector<Launch>& launches, std::span<void* const> parameters,
           ThreadOrder order) const;

 private:
  MemoryFile file_;
  std::shared_ptr<void> library_;
};

}  // namespace runnel::testing
