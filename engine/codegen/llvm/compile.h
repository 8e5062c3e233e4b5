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
/// A relocatable ELF object that refers to nothing outside itself.
std::string cpu_object(const LoopNest& nest, const InstructionSet& isa);

/// Runs the system's `ld`. Throws `SystemError` if that is missing or fails.
std::string link_shared_object(const std::string& object);

}  // namespace runnel
