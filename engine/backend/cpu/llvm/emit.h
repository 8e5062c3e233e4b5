#pragma once

#include <llvm/IR/Module.h>

#include "engine/loops/nest.h"

namespace runnel::llvm_codegen {

/// Adds one function to `module` for each region of a nest that has been through all passes.
void emit_nest(const LoopNest& nest, llvm::Module& module);

}  // namespace runnel::llvm_codegen
