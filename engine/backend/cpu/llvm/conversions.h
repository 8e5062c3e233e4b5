#pragma once

#include <llvm/IR/IRBuilder.h>

#include "engine/target/target.h"
#include "engine/tensor/data_type.h"

/// Element types as LLVM holds them. Every function takes single numbers and vectors alike.
namespace runnel::llvm_codegen {

/// A 16-bit float is held as its bits, and a boolean as a byte.
llvm::Type* llvm_type(llvm::LLVMContext& context, DataType type);

/// The value of `type` that is nearest to `value`, in each lane of `shape`.
llvm::Constant* constant_of(float value, DataType type, llvm::Type* shape);

/// What `converted` of element.h gives.
llvm::Value* emit_cast(llvm::IRBuilder<>& builder, const InstructionSet& isa, llvm::Value* x, DataType from,
                       DataType to);

}  // namespace runnel::llvm_codegen
