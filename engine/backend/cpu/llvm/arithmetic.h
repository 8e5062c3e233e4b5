#pragma once

#include <llvm/IR/IRBuilder.h>

#include "engine/tensor/computation.h"

namespace runnel::llvm_codegen {

/// Applies `op` to floats, or to vectors of floats.
llvm::Value* emit_arithmetic(llvm::IRBuilder<>& builder, ValueOp op,
                             const std::vector<llvm::Value*>& operands);

/// Folds the lanes of `vector`, whose width is a power of two, into one float.
llvm::Value* emit_lane_fold(llvm::IRBuilder<>& builder, Reducer reducer, llvm::Value* vector);
/// One step of a reduction.
llvm::Value* emit_reduction(llvm::IRBuilder<>& builder, Reducer reducer, llvm::Value* total,
                            llvm::Value* term);

}  // namespace runnel::llvm_codegen
