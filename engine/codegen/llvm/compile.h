#pragma once

#include "engine/loops/nest.h"
#include "engine/target/target.h"

namespace runnel {

/// Empty if this build has LLVM.
std::string why_cpu_cannot_compile();

/// The optimised LLVM IR of a concrete nest.
std::string cpu_ir(const LoopNest& nest, const InstructionSet& isa);
/// One file for several nests, whose regions have distinct names.
std::string cpu_assembly(std::span<const LoopNest> nests, const InstructionSet& isa);

/// The nests as they are emitted, before any pass.
std::string cpu_bitcode(std::span<const LoopNest> nests, const InstructionSet& isa);
/// A relocatable ELF object that refers to nothing outside itself.
std::string cpu_object(const std::string& bitcode, const InstructionSet& isa);
/// Compiles bitcode and runs the system's linker. Throws `CompileError` if either fails.
std::string cpu_shared_object(const std::string& bitcode, const InstructionSet& isa);

}  // namespace runnel
