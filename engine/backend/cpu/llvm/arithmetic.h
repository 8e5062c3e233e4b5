#pragma once

#include <llvm/IR/IRBuilder.h>

#include "engine/tensor/computation.h"

namespace runnel::llvm_codegen {

/// Applies `op` to numbers of an arithmetic type, or to vectors of them.
llvm::Value* emit_arithmetic(llvm::IRBuilder<>& builder, ValueOp op, DataType type,
                             const std::vector<llvm::Value*>& operands);

/// `Less` or `Equal`, as an i1.
llvm::Value* emit_comparison(llvm::IRBuilder<>& builder, ValueOp op, DataType type, llvm::Value* a,
                             llvm::Value* b);

/// Folds the lanes of `vector`, whose width is a power of two, into one number.
llvm::Value* emit_lane_fold(llvm::IRBuilder<>& builder, Reducer reducer, DataType type, llvm::Value* vector);

/// One step of a reduction.
llvm::Value* emit_reduction(llvm::IRBuilder<>& builder, Reducer reducer, DataType type, llvm::Value* total,
                            llvm::Value* term);

}  // namespace runnel::llvm_codegen
