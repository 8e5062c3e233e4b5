#pragma once

#include "engine/loops/places.h"
#include "engine/runtime/kernel_image.h"
#include "engine/target/target.h"

namespace runnel {

/// Empty if this build has LLVM.
std::string why_cpu_cannot_compile();

/// The nests as they are emitted, before any of LLVM's passes. Their regions must have distinct names.
std::string cpu_bitcode(std::span<const LoopNest> nests, const InstructionSet& isa);

/// An object is relocatable ELF that refers to nothing outside itself.
enum class LlvmOutput : uint8_t { Ir, Assembly, Object };

/// Every output is made from bitcode, so that what is shown and exported is the code that was timed.
std::string run_llvm(const std::string& bitcode, const InstructionSet& isa, LlvmOutput output);

/// Turns an object into what `load_cpu_code` loads. Throws `CompileError` if it refers to anything outside
/// itself.
std::string link_kernel(const std::string& object);

/// The IR or the assembly, with the place of each line.
Code cpu_code(const LoopNest& nest, const InstructionSet& isa, LlvmOutput output);

/// See `Backend::locate_instructions`.
std::map<int64_t, int> locate_cpu_instructions(const KernelImage& image, const Code& assembly,
                                               const Target& target);

}  // namespace runnel
