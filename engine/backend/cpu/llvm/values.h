#pragma once

#include "engine/backend/cpu/llvm/memory.h"
#include "engine/target/target.h"

namespace runnel::llvm_codegen {

/// Turns expressions and stores into IR, under the current values of the loop variables.
class ValueEmitter {
 public:
  ValueEmitter(llvm::IRBuilder<>& builder, IndexEmitter& indices, MemoryEmitter& memory, const LoopNest& nest,
               const InstructionSet& isa)
      : builder_(builder), indices_(indices), memory_(memory), nest_(nest), isa_(isa) {}

  /// `lanes_reduce` says that the vector loop around it runs along a reduction.
  void store(const Store& store, bool lanes_reduce);

 private:
  /// A number if all lanes have the same value, else a vector.
  llvm::Value* emit(const TypedValue& value);
  llvm::Value* emit_gather(const TypedValue& value);
  llvm::Value* emit_select(const TypedValue& value);
  llvm::Value* in_all_lanes(llvm::Value* value);
  /// Makes all of them vectors, if one is.
  void match_lanes(std::vector<llvm::Value*>& values);

  llvm::IRBuilder<>& builder_;
  IndexEmitter& indices_;
  MemoryEmitter& memory_;
  const LoopNest& nest_;
  const InstructionSet& isa_;
  std::map<const Store*, TypedValue> typed_;  ///< An unrolled tile emits each store many times.
};

}  // namespace runnel::llvm_codegen
