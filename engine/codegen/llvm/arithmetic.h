#pragma once

#include <llvm/IR/IRBuilder.h>

#include "engine/tensor/value.h"

namespace runnel::llvm_codegen {

/// Applies `op` to floats or vectors of floats; `b` is unused by functions of one operand.
/// Nothing calls a library, so kernels need none. `Exp` is within 2 units in the last place.
llvm::Value* emit_arithmetic(llvm::IRBuilder<>& builder, ValueOp op, llvm::Value* a, llvm::Value* b);

/// Folds the lanes of `vector`, whose width is a power of two, into one float.
llvm::Value* emit_lane_fold(llvm::IRBuilder<>& builder, ValueOp op, llvm::Value* vector);

}  // namespace runnel::llvm_codegen
