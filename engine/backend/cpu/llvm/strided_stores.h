#pragma once

#include "engine/backend/cpu/llvm/index.h"

namespace runnel::llvm_codegen {

/// Collects a register tile's stores whose lanes lie far apart, as when lanes are channels and the output
/// is channels-first. Vectors bound for adjacent elements are transposed in registers and stored in
/// runs of four or two, which takes about a third of the instructions of storing lane by lane.
class StridedStores {
 public:
  StridedStores(llvm::IRBuilder<>& builder, IndexEmitter& indices) : builder_(builder), indices_(indices) {}

  /// Stores the first `count` lanes of `vector`, which has a multiple of four. Nothing may read them before
  /// the next `flush`.
  void add(llvm::Value* base, const Index& offset, llvm::Value* vector, int count);
  /// Must come before the current basic block ends.
  void flush();

 private:
  void store_run(llvm::Value* base, Index offset, int count, std::vector<llvm::Value*> vectors);
  llvm::Value* interleave(llvm::Value* a, llvm::Value* b, int piece, bool upper);

  struct Group {
    llvm::Value* base;
    Index offset;  ///< But for its constant.
    int count;
    std::map<int64_t, llvm::Value*> vectors;  ///< By that constant.
  };

  llvm::IRBuilder<>& builder_;
  IndexEmitter& indices_;
  std::vector<Group> groups_;
};

}  // namespace runnel::llvm_codegen
