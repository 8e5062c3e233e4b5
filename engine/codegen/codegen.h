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

/// Compiles a concrete nest. Several threads may do so at once.
KernelImage compile(const LoopNest& nest, const Target& target);

/// What a person reads: CUDA C++ for a GPU, LLVM IR for a CPU.
std::string source_of(const LoopNest& nest, const Target& target);

}  // namespace runnel
