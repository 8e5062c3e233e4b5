#include "engine/backend/cpu/llvm/index.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "engine/support/error.h"

namespace runnel::llvm_codegen {
namespace {

Index add_scaled(Index sum, const Index& part, int64_t factor) {
  sum.constant += part.constant * factor;
  sum.lane_step += part.lane_step * factor;
  for (const auto& [age, own_factor] : part.terms) {
    sum.terms[age] += own_factor * factor;
    if (sum.terms[age] == 0) sum.terms.erase(age);
  }
  return sum;
}

}  // namespace

Index IndexEmitter::variable(llvm::Value* value) {
  variables_.push_back(value);
  return {.terms = {{variables_.size() - 1, 1}}};
}

Index IndexEmitter::evaluate(const Formula& formula) {
  if (formula.is_constant()) return {.constant = formula.integer()};
  if (formula.op() == Op::Symbol) return symbols_.at(formula.name());
  if (formula.op() == Op::Size) return symbols_.at(size_key(formula.name()));
  std::vector<Index> operands;
  for (const Formula& operand : formula.operands()) operands.push_back(evaluate(operand));
  return combine(formula.op(), operands);
}

Index IndexEmitter::combine(Op op, const std::vector<Index>& x) {
  if (std::ranges::all_of(x, &Index::is_constant)) {
    const auto number = [&](size_t at) { return at < x.size() ? static_cast<double>(x[at].constant) : 0; };
    return {.constant = static_cast<int64_t>(apply(op, number(0), number(1), number(2)))};
  }
  if (std::ranges::none_of(x, [](const Index& index) { return index.irregular != nullptr; })) {
    if (op == Op::Add || op == Op::Sub) return add_scaled(x[0], x[1], op == Op::Add ? 1 : -1);
    if (op == Op::Mul && x[1].is_constant()) return add_scaled({}, x[0], x[1].constant);
    if (op == Op::Mul && x[0].is_constant()) return add_scaled({}, x[1], x[0].constant);
  }
  const bool uniform = std::ranges::all_of(x, &Index::is_uniform);
  if (std::optional<Index> known = uniform ? std::nullopt : combine_by_lane(op, x)) return *known;
  std::vector<llvm::Value*> values(x.size());
  std::ranges::transform(x, values.begin(),
                         [&](const Index& index) { return uniform ? scalar(index) : vector(index); });
  llvm::Value* result = calculate(op, values);
  return uniform ? variable(result) : Index{.irregular = result};
}

/// `index` is uniform.
Index IndexEmitter::with_lane_offsets(Index index, std::vector<int64_t> offsets) {
  const int64_t step = offsets[1] - offsets[0];
  if (std::ranges::adjacent_find(offsets, [&](int64_t a, int64_t b) { return b - a != step; }) ==
      offsets.end()) {
    index.constant += offsets[0];
    index.lane_step = step;
    return index;
  }
  const std::vector<uint32_t> numbers(offsets.begin(), offsets.end());
  index.irregular =
      builder_.CreateAdd(vector(index), llvm::ConstantDataVector::get(builder_.getContext(), numbers));
  index.lane_offsets = std::move(offsets);
  return index;
}

// A division keeps the lanes' differences known if the terms are whole multiples of the divisor, or if no
// multiple of it can fall among the lanes.
std::optional<Index> IndexEmitter::combine_by_lane(Op op, const std::vector<Index>& x) {
  const auto is_known = [](const Index& index) {
    return index.irregular == nullptr || !index.lane_offsets.empty();
  };
  if (x.size() != 2 || !std::ranges::all_of(x, is_known)) return {};
  const auto in_lane = [](const Index& index, unsigned lane) {
    return index.constant + (index.lane_offsets.empty() ? lane * index.lane_step : index.lane_offsets[lane]);
  };
  std::vector<int64_t> offsets(lanes_);
  for (unsigned lane = 0; lane < lanes_; ++lane) {
    offsets[lane] = static_cast<int64_t>(
        apply(op, static_cast<double>(in_lane(x[0], lane)), static_cast<double>(in_lane(x[1], lane)), 0));
  }
  Index first{x[0].terms};
  const Index second{x[1].terms};
  if (op == Op::Add || op == Op::Sub)
    return with_lane_offsets(add_scaled(first, second, op == Op::Add ? 1 : -1), offsets);
  if (op == Op::Mul && (x[0].is_constant() || x[1].is_constant())) {
    const int64_t factor = x[x[0].is_constant() ? 0 : 1].constant;
    return with_lane_offsets(add_scaled({}, x[0].is_constant() ? second : first, factor), offsets);
  }
  if ((op != Op::FloorDiv && op != Op::Mod) || !x[1].is_constant() || x[1].constant <= 0) return {};
  int64_t common = x[1].constant;
  for (const auto& [age, factor] : first.terms) common = std::gcd(common, factor);
  if (common == x[1].constant) {
    for (auto& [age, factor] : first.terms) factor /= common;
    return with_lane_offsets(op == Op::Mod ? Index{} : first, offsets);
  }
  const auto stretch_of = [&](unsigned lane) {
    return std::floor(static_cast<double>(in_lane(x[0], lane)) / static_cast<double>(common));
  };
  for (unsigned lane = 0; lane < lanes_; ++lane) {
    if (stretch_of(lane) != stretch_of(0)) return {};
    offsets[lane] = op == Op::Mod ? in_lane(x[0], lane) - in_lane(x[0], 0) : 0;
  }
  first.constant = in_lane(x[0], 0);
  return with_lane_offsets(combine(op, {first, x[1]}), offsets);
}

llvm::Value* IndexEmitter::calculate(Op op, const std::vector<llvm::Value*>& x) {
  llvm::IRBuilder<>& b = builder_;
  llvm::Type* type = x[0]->getType();
  llvm::Value* zero = llvm::Constant::getNullValue(type);
  switch (op) {
    case Op::Add: return b.CreateAdd(x[0], x[1]);
    case Op::Sub: return b.CreateSub(x[0], x[1]);
    case Op::Mul: return b.CreateMul(x[0], x[1]);
    case Op::FloorDiv: {
      // The machine rounds toward zero, which is one too high where the remainder opposes the divisor.
      llvm::Value* remainder = b.CreateSRem(x[0], x[1]);
      llvm::Value* too_high =
          b.CreateAnd(b.CreateICmpNE(remainder, zero), b.CreateICmpSLT(b.CreateXor(remainder, x[1]), zero));
      return b.CreateSub(b.CreateSDiv(x[0], x[1]), b.CreateZExt(too_high, type));
    }
    case Op::CeilDiv: return b.CreateNeg(calculate(Op::FloorDiv, {b.CreateNeg(x[0]), x[1]}));
    case Op::Mod: return b.CreateSub(x[0], b.CreateMul(calculate(Op::FloorDiv, x), x[1]));
    case Op::Min: return b.CreateBinaryIntrinsic(llvm::Intrinsic::smin, x[0], x[1]);
    case Op::Max: return b.CreateBinaryIntrinsic(llvm::Intrinsic::smax, x[0], x[1]);
    case Op::Less: return b.CreateZExt(b.CreateICmpSLT(x[0], x[1]), type);
    case Op::Equal: return b.CreateZExt(b.CreateICmpEQ(x[0], x[1]), type);
    case Op::And:
      return b.CreateZExt(b.CreateAnd(b.CreateICmpNE(x[0], zero), b.CreateICmpNE(x[1], zero)), type);
    case Op::Select: return b.CreateSelect(b.CreateICmpNE(x[0], zero), x[1], x[2]);
    default: internal_error("an index must be an integer formula");
  }
}

llvm::Value* IndexEmitter::term(size_t age, int64_t factor) {
  return factor == 1
             ? variables_[age]
             : builder_.CreateNSWMul(variables_[age], builder_.getInt64(static_cast<uint64_t>(factor)));
}

llvm::Value* IndexEmitter::scalar(const Index& index) {
  ensure(index.irregular == nullptr, "an irregular index has no scalar form");
  llvm::Value* sum = builder_.getInt64(static_cast<uint64_t>(index.constant));
  bool empty = index.constant == 0;
  for (const auto& [age, factor] : index.terms) {
    sum = std::exchange(empty, false) ? term(age, factor) : builder_.CreateNSWAdd(term(age, factor), sum);
  }
  return sum;
}

llvm::Value* IndexEmitter::vector(const Index& index) {
  if (index.irregular != nullptr) return index.irregular;
  std::vector<uint32_t> steps(lanes_);
  for (unsigned lane = 0; lane < lanes_; ++lane) steps[lane] = static_cast<uint32_t>(lane * index.lane_step);
  llvm::Value* first =
      builder_.CreateVectorSplat(lanes_, builder_.CreateTrunc(scalar(index), builder_.getInt32Ty()));
  return builder_.CreateAdd(first, llvm::ConstantDataVector::get(builder_.getContext(), steps));
}

llvm::Value* IndexEmitter::address(llvm::Type* element, llvm::Value* base, const Index& offset) {
  llvm::Value*& shared = addresses_[{builder_.GetInsertBlock(), base, offset.terms}];
  if (shared == nullptr) {
    shared = base;
    for (const auto& [age, factor] : offset.terms) {
      shared = builder_.CreateGEP(element, shared, term(age, factor));
    }
  }
  return offset.constant == 0
             ? shared
             : builder_.CreateConstGEP1_64(element, shared, static_cast<uint64_t>(offset.constant));
}

}  // namespace runnel::llvm_codegen
