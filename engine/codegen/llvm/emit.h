#pragma once

#include <llvm/IR/Module.h>

#include "engine/loops/nest.h"

namespace runnel::llvm_codegen {

/// Adds one function to `module` for each region of a concrete nest.
void emit_nest(const LoopNest& whole, llvm::Module& module);

}  // namespace runnel::llvm_codegen
