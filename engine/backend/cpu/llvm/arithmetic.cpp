#include "engine/backend/cpu/llvm/arithmetic.h"

#include "engine/backend/cpu/llvm/functions.h"
#include "engine/support/error.h"

namespace runnel::llvm_codegen {

llvm::Value* emit_arithmetic(llvm::IRBuilder<>& builder, ValueOp op,
                             const std::vector<llvm::Value*>& operands) {
  const Real a{builder, operands.front()};
  const Real b{builder, operands.at(operands.size() > 1 ? 1 : 0)};
  switch (op) {
    case ValueOp::Add: return (a + b).value;
    case ValueOp::Sub: return (a - b).value;
    case ValueOp::Mul: return (a * b).value;
    case ValueOp::Div: return (a / b).value;
    case ValueOp::Max: return max(a, b).value;
    case ValueOp::Min: return min(a, b).value;
    case ValueOp::Less: return select(a < b, a.like(1), a.like(0)).value;
    case ValueOp::Equal: return select(a == b, a.like(1), a.like(0)).value;
    case ValueOp::Select: return select(a == a.like(0), {builder, operands[2]}, b).value;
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
llvm::Value* emit_reduction(llvm::IRBuilder<>& builder, Reducer reducer, llvm::Value* total,
                            llvm::Value* term) {
  const Real a{builder, total};
  const Real b{builder, term};
  return (reducer == Reducer::Sum ? a + b : select(builder.CreateFCmpORD(term, term), max(a, b), b)).value;
}

llvm::Value* emit_lane_fold(llvm::IRBuilder<>& builder, Reducer reducer, llvm::Value* vector) {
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
    vector = emit_reduction(builder, reducer, first, builder.CreateShuffleVector(vector, high));
  }
  return builder.CreateExtractElement(vector, uint64_t{0});
}

}  // namespace runnel::llvm_codegen
