#pragma once

#include <array>
#include "engine/backend/cpu/llvm/memory.h"

namespace runnel::llvm_codegen {

/// Emits the stores that a matrix instruction does. Between reductions, its sums are ordinary vectors.
class MatrixEmitter {
 public:
  MatrixEmitter(llvm::IRBuilder<>& builder, IndexEmitter& indices, MemoryEmitter& memory,
                const LoopNest& nest)
      : builder_(builder), indices_(indices), memory_(memory), nest_(nest) {}

  /// These go around a region's code.
  void start_region(const Block& body);
  void end_region();

  /// Calls `emit` for a statement. It sets the instruction up at the outermost one that has just one product.
  void around(const Statement& statement, const std::function<void()>& emit);

  /// One instruction. The variables of its matrix loops must be bound to 0.
  void update(const Store& store);

 private:
  /// An operand: an element, or the four bits of it that lie `shift` up.
  struct Factor {
    Access element;
    DataType stored;
    std::optional<Value> shift;
  };

  void start_product(const Statement& statement, const std::string& sums,
                     const MatrixInstruction& instruction);
  /// Whether the statement is the outermost one that does nothing but the product's updates.
  bool is_whole_reduction(const Statement& statement) const;
  /// Puts the sums into the instruction's form, calls `emit`, and puts them back.
  void around_reduction(const std::function<void()>& emit);

  llvm::Value* call(const std::string& intrinsic, std::vector<llvm::Value*> arguments);
  llvm::Value* sums_at(int64_t offset);
  void set_sums(int64_t offset, llvm::Value* sums);
  Index offset_in_row(const Access& element, int64_t row);
  /// One row's group of elements, as an integer.
  llvm::Value* group_of(const Access& element, int64_t row);
  llvm::Value* weights_of(const Factor& w);
  void update_lanes(int64_t offset, const Access& x, const Factor& w);
  void update_squares(int64_t offset, const Access& x, const Factor& w);
  void swap_halves(int64_t offset);
  llvm::Value* pairs_added(llvm::Value* shorts);

  // AMX, in amx.cpp.
  void configure_tiles();
  void move_tile(int64_t offset, bool into_tile);
  void update_tile(int64_t offset, const Access& x, const Access& w);
  llvm::Value* operand_tile(size_t side, const Access& element, int64_t stride);

  llvm::IRBuilder<>& builder_;
  IndexEmitter& indices_;
  MemoryEmitter& memory_;
  const LoopNest& nest_;
  const MatrixInstruction* instruction_ = nullptr;
  const Buffer* sums_ = nullptr;
  int64_t lanes_ = 0, rows_ = 1, steps_ = 1;
  std::string row_variable_;
  bool has_products_ = false, is_in_reduction_ = false;

  llvm::Value* tile_memory_ = nullptr;
  /// For each operand: what its two tile registers hold, and which one was loaded last.
  using TileContent = std::tuple<llvm::BasicBlock*, std::map<size_t, int64_t>, int64_t>;
  std::array<std::array<TileContent, 2>, 2> loaded_{};
  std::array<size_t, 2> last_loaded_{};
};

}  // namespace runnel::llvm_codegen
