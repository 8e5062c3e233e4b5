#pragma once

#include <llvm/IR/Module.h>

#include "engine/loops/places.h"
#include "engine/target/target.h"

namespace runnel::llvm_codegen {

/// Adds one function to `module` for each region of a nest that has been through all passes. With `places`,
/// each instruction has the number of its place as its line of debug information.
void emit_nest(const LoopNest& nest, const InstructionSet& isa, llvm::Module& module,
               const Places* places = nullptr);

}  // namespace runnel::llvm_codegen
