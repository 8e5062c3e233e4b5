#pragma once

#include <llvm/IR/IRBuilder.h>

#include <optional>

#include "engine/formula/formula.h"

namespace runnel::llvm_codegen {

/// An integer, possibly different in each lane. It stays a sum of parts for as long as it can, so that
/// the accesses of an unrolled tile share one address and differ by constants.
struct Index {
  std::map<size_t, int64_t> terms{};  ///< Run-time scalars, by their age, with their factors.
  int64_t constant = 0;
  int64_t lane_step = 0;
  llvm::Value* irregular = nullptr;  ///< If set, the whole value as a vector of i32.
  /// Set beside that if the lanes differ by known numbers. The value is then also the terms and the constant
  /// plus these.
  std::vector<int64_t> lane_offsets{};

  bool is_constant() const { return terms.empty() && is_uniform(); }
  bool is_uniform() const { return lane_step == 0 && irregular == nullptr; }
};

/// Turns integer formulas into IR, under the current values of the loop variables.
class IndexEmitter {
 public:
  explicit IndexEmitter(llvm::IRBuilder<>& builder) : builder_(builder) {}

  void bind(const std::string& symbol, Index value) { symbols_[symbol] = std::move(value); }
  /// Wraps a run-time i64.
  Index variable(llvm::Value* value);
  Index evaluate(const Formula& formula);

  /// The width of the vector loop that is being emitted, or 1.
  unsigned lanes() const { return lanes_; }
  void set_lanes(unsigned lanes) { lanes_ = lanes; }

  /// Lane 0, as an i64.
  llvm::Value* scalar(const Index& index);
  /// Every lane, as a vector of i32.
  llvm::Value* vector(const Index& index);
  /// `base` advanced by lane 0 of `offset` elements. Outer loops' terms come first, so that they hoist.
  llvm::Value* address(llvm::Type* element, llvm::Value* base, const Index& offset);

 private:
  Index combine(Op op, const std::vector<Index>& x);
  std::optional<Index> combine_by_lane(Op op, const std::vector<Index>& x);
  Index with_lane_offsets(Index index, std::vector<int64_t> offsets);
  llvm::Value* calculate(Op op, const std::vector<llvm::Value*>& x);
  llvm::Value* term(size_t age, int64_t factor);

  llvm::IRBuilder<>& builder_;
  std::map<std::string, Index> symbols_;
  std::vector<llvm::Value*> variables_;
  unsigned lanes_ = 1;
  using AddressKey = std::tuple<llvm::BasicBlock*, llvm::Value*, std::map<size_t, int64_t>>;
  std::map<AddressKey, llvm::Value*> addresses_;
};

}  // namespace runnel::llvm_codegen
