#include "engine/backend/cpu/llvm/arithmetic.h"

#include "engine/backend/cpu/llvm/functions.h"
#include "engine/support/error.h"

namespace runnel::llvm_codegen {

namespace {

// A divisor of 0, or the lowest integer divided by -1, would trap.
llvm::Value* integer_division(llvm::IRBuilder<>& builder, ValueOp op, bool is_signed, llvm::Value* a,
                              llvm::Value* b) {
  llvm::Value* by_zero = builder.CreateIsNull(b);
  llvm::Value* negates = builder.CreateICmpEQ(b, is_signed ? llvm::Constant::getAllOnesValue(b->getType())
                                                           : llvm::Constant::getNullValue(b->getType()));
  b = builder.CreateSelect(builder.CreateOr(by_zero, negates), llvm::ConstantInt::get(b->getType(), 1), b);
  if (op == ValueOp::Mod) return is_signed ? builder.CreateSRem(a, b) : builder.CreateURem(a, b);
  llvm::Value* ratio = is_signed ? builder.CreateSDiv(a, b) : builder.CreateUDiv(a, b);
  return builder.CreateSelect(by_zero, llvm::Constant::getNullValue(a->getType()),
                              builder.CreateSelect(negates, builder.CreateNeg(a), ratio));
}

llvm::Value* integer_shift(llvm::IRBuilder<>& builder, ValueOp op, bool is_signed, llvm::Value* a,
                           llvm::Value* b) {
  llvm::Value* last = llvm::ConstantInt::get(b->getType(), b->getType()->getScalarSizeInBits() - 1);
  llvm::Value* is_inside = builder.CreateICmpULE(b, last);
  b = builder.CreateSelect(is_inside, b, last);
  if (op == ValueOp::ShiftRight && is_signed) return builder.CreateAShr(a, b);
  return builder.CreateSelect(is_inside,
                              op == ValueOp::ShiftLeft ? builder.CreateShl(a, b) : builder.CreateLShr(a, b),
                              llvm::Constant::getNullValue(a->getType()));
}

llvm::Value* integer_arithmetic(llvm::IRBuilder<>& builder, ValueOp op, DataType type, llvm::Value* a,
                                llvm::Value* b) {
  const bool is_signed = facts_of(type).lowest < 0;
  switch (op) {
    case ValueOp::Add: return builder.CreateAdd(a, b);
    case ValueOp::Sub: return builder.CreateSub(a, b);
    case ValueOp::Mul: return builder.CreateMul(a, b);
    case ValueOp::Max: return builder.CreateSelect(emit_comparison(builder, ValueOp::Less, type, a, b), b, a);
    case ValueOp::Min: return builder.CreateSelect(emit_comparison(builder, ValueOp::Less, type, b, a), b, a);
    case ValueOp::Abs:
      return is_signed ? builder.CreateSelect(builder.CreateIsNeg(a), builder.CreateNeg(a), a) : a;
    case ValueOp::Quotient:
    case ValueOp::Mod: return integer_division(builder, op, is_signed, a, b);
    case ValueOp::BitAnd: return builder.CreateAnd(a, b);
    case ValueOp::BitOr: return builder.CreateOr(a, b);
    case ValueOp::BitXor: return builder.CreateXor(a, b);
    case ValueOp::ShiftLeft:
    case ValueOp::ShiftRight: return integer_shift(builder, op, is_signed, a, b);
    case ValueOp::Floor:
    case ValueOp::Round: return a;
    default: internal_error("not an operation on integers");
  }
}

}  // namespace

llvm::Value* emit_comparison(llvm::IRBuilder<>& builder, ValueOp op, DataType type, llvm::Value* a,
                             llvm::Value* b) {
  if (op == ValueOp::Equal)
    return is_floating(type) ? builder.CreateFCmpOEQ(a, b) : builder.CreateICmpEQ(a, b);
  if (is_floating(type)) return builder.CreateFCmpOLT(a, b);
  return facts_of(type).lowest < 0 ? builder.CreateICmpSLT(a, b) : builder.CreateICmpULT(a, b);
}

llvm::Value* emit_arithmetic(llvm::IRBuilder<>& builder, ValueOp op, DataType type,
                             const std::vector<llvm::Value*>& operands) {
  if (is_integer(type)) return integer_arithmetic(builder, op, type, operands.front(), operands.back());
  const Real a{builder, operands.front()};
  const Real b{builder, operands.at(operands.size() > 1 ? 1 : 0)};
  switch (op) {
    case ValueOp::Add: return (a + b).value;
    case ValueOp::Sub: return (a - b).value;
    case ValueOp::Mul: return (a * b).value;
    case ValueOp::Div: return (a / b).value;
    case ValueOp::Max: return max(a, b).value;
    case ValueOp::Min: return min(a, b).value;
    case ValueOp::Round: return nearest_whole(a).value;
    case ValueOp::Mod: return fmod(a, b).value;
    case ValueOp::Pow: return pow(a, b).value;
    case ValueOp::Abs: return abs(a).value;
    case ValueOp::Floor: return floor(a).value;
    case ValueOp::Sqrt: return builder.CreateUnaryIntrinsic(llvm::Intrinsic::sqrt, a.value);
    case ValueOp::Exp: return exp(a).value;
    case ValueOp::Log: return log(a).value;
    case ValueOp::Sin: return sin(a).value;
    case ValueOp::Cos: return cos(a).value;
    case ValueOp::Tanh: return tanh(a).value;
    case ValueOp::Erf: return erf(a).value;
    case ValueOp::Erfc: return erfc(a).value;
    case ValueOp::Expm1: return expm1(a).value;
    case ValueOp::Log1p: return log1p(a).value;
    default: internal_error("not an arithmetic operation");
  }
}

// The test for NaN looks at the term alone, so it does not lengthen the chain through the total.
llvm::Value* emit_reduction(llvm::IRBuilder<>& builder, Reducer reducer, DataType type, llvm::Value* total,
                            llvm::Value* term) {
  if (is_integer(type))
    return integer_arithmetic(builder, reducer == Reducer::Sum ? ValueOp::Add : ValueOp::Max, type, total,
                              term);
  const Real a{builder, total};
  const Real b{builder, term};
  return (reducer == Reducer::Sum ? a + b : select(builder.CreateFCmpORD(term, term), max(a, b), b)).value;
}

llvm::Value* emit_lane_fold(llvm::IRBuilder<>& builder, Reducer reducer, DataType type, llvm::Value* vector) {
  for (auto half =
           static_cast<int>(llvm::cast<llvm::FixedVectorType>(vector->getType())->getNumElements() / 2);
       half > 0; half /= 2) {
    std::vector<int> low;
    std::vector<int> high;
    for (int lane = 0; lane < half; ++lane) {
      low.push_back(lane);
      high.push_back(lane + half);
    }
    llvm::Value* first = builder.CreateShuffleVector(vector, low);
    vector = emit_reduction(builder, reducer, type, first, builder.CreateShuffleVector(vector, high));
  }
  return builder.CreateExtractElement(vector, uint64_t{0});
}

}  // namespace runnel::llvm_codegen
