#include "engine/codegen/llvm/arithmetic.h"

#include <numbers>

#include "engine/support/error.h"

namespace runnel::llvm_codegen {
namespace {

/// exp(x) = 2^n exp(r), where n is the nearest integer to x / ln 2 and so |r| <= ln 2 / 2.
llvm::Value* emit_exp(llvm::IRBuilder<>& b, llvm::Value* x) {
  llvm::Type* type = x->getType();
  llvm::Type* integer = type->getWithNewType(b.getInt32Ty());
  const auto number = [&](double value) { return llvm::ConstantFP::get(type, value); };
  const auto multiply_add = [&](llvm::Value* p, llvm::Value* q, llvm::Value* r) {
    return b.CreateFAdd(b.CreateFMul(p, q), r);
  };

  // Past these bounds the result is 0 or infinity, which the scaling below then gives by itself.
  x = emit_arithmetic(b, ValueOp::Min, emit_arithmetic(b, ValueOp::Max, x, number(-104)), number(89));
  // Adding 1.5 * 2^23 rounds to an integer and leaves it in the low bits.
  llvm::Value* rounder = number(0x1.8p23);
  llvm::Value* shifted = multiply_add(x, number(std::numbers::log2e), rounder);
  llvm::Value* n = b.CreateFSub(shifted, rounder);
  // ln 2 in two parts, of which the first has so few bits that n times it is exact.
  constexpr double kLn2High = 0x1.63p-1;
  llvm::Value* r =
      multiply_add(n, number(kLn2High - std::numbers::ln2), multiply_add(n, number(-kLn2High), x));

  // The Taylor series to degree 7, whose remainder is below 1e-8 on this range.
  double factorial = 5040;
  llvm::Value* series = number(1 / factorial);
  for (int degree = 7; degree > 0; --degree) {
    factorial /= degree;
    series = multiply_add(series, r, number(1 / factorial));
  }

  // 2^n as two factors, since n itself can leave the exponent's range.
  llvm::Value* whole = b.CreateSub(b.CreateBitCast(shifted, integer), b.CreateBitCast(rounder, integer));
  llvm::Value* half = b.CreateAShr(whole, 1);
  for (llvm::Value* part : {half, b.CreateSub(whole, half)}) {
    llvm::Value* bits = b.CreateShl(b.CreateAdd(part, llvm::ConstantInt::get(integer, 127)), 23);
    series = b.CreateFMul(series, b.CreateBitCast(bits, type));
  }
  return series;
}

}  // namespace

llvm::Value* emit_arithmetic(llvm::IRBuilder<>& builder, ValueOp op, llvm::Value* a, llvm::Value* b) {
  switch (op) {
    case ValueOp::Add: return builder.CreateFAdd(a, b);
    case ValueOp::Sub: return builder.CreateFSub(a, b);
    case ValueOp::Mul: return builder.CreateFMul(a, b);
    case ValueOp::Div: return builder.CreateFDiv(a, b);
    case ValueOp::Max: return builder.CreateSelect(builder.CreateFCmpOGT(b, a), b, a);
    case ValueOp::Min: return builder.CreateSelect(builder.CreateFCmpOLT(b, a), b, a);
    case ValueOp::Exp: return emit_exp(builder, a);
    case ValueOp::Sqrt: return builder.CreateUnaryIntrinsic(llvm::Intrinsic::sqrt, a);
    default: internal_error("a leaf has no operands");
  }
}

llvm::Value* emit_lane_fold(llvm::IRBuilder<>& builder, ValueOp op, llvm::Value* vector) {
  for (auto half =
           static_cast<int>(llvm::cast<llvm::FixedVectorType>(vector->getType())->getNumElements() / 2);
       half > 0; half /= 2) {
    std::vector<int> low;
    std::vector<int> high;
    for (int lane = 0; lane < half; ++lane) {
      low.push_back(lane);
      high.push_back(lane + half);
    }
    vector = emit_arithmetic(builder, op, builder.CreateShuffleVector(vector, low),
                             builder.CreateShuffleVector(vector, high));
  }
  return builder.CreateExtractElement(vector, uint64_t{0});
}

}  // namespace runnel::llvm_codegen
