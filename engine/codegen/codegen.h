#pragma once

#include <stdexcept>

#include "engine/loops/nest.h"
#include "engine/runtime/kernel_image.h"
#include "engine/target/target.h"

namespace runnel {

/// The compiler rejected a kernel. While tuning, that costs one trial.
class CompileError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Throws `InputError` that says why, if this build cannot compile for `target`.
void check_compilable(const Target& target);

struct Binary {
  std::string bytes;
  GpuResources resources{};
};

// Compiling has three steps, so that the middle one can run in another process. Several threads may
// compile at once.

/// CUDA C++, or LLVM bitcode, of a concrete nest.
std::string compiler_input(const LoopNest& nest, const Target& target);
/// Throws `CompileError`, or `SystemError` for a fault that is not this kernel's.
Binary run_compiler(const std::string& input, const Target& target);
KernelImage image_of(const LoopNest& nest, Binary binary);

/// All three, in this process.
KernelImage compile(const LoopNest& nest, const Target& target);

/// What a person reads: CUDA C++ for a GPU, LLVM IR for a CPU.
std::string source_of(const LoopNest& nest, const Target& target);

}  // namespace runnel
