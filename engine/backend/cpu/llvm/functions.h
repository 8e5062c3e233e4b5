#pragma once

#include <llvm/IR/IRBuilder.h>

/// The elementary functions as straight-line code, so that kernels vectorise them and need no library.
/// docs/onnx.md gives their accuracy.
namespace runnel::llvm_codegen {

/// A float or a double, or a vector of them. Its operators emit instructions; comparisons give an i1.
struct Real {
  llvm::IRBuilder<>* builder;
  llvm::Value* value;

  Real(llvm::IRBuilder<>& emitter, llvm::Value* number) : builder(&emitter), value(number) {}
  /// A constant of the same type.
  Real like(double constant) const { return {*builder, llvm::ConstantFP::get(value->getType(), constant)}; }

  Real operator+(Real other) const { return {*builder, builder->CreateFAdd(value, other.value)}; }
  Real operator-(Real other) const { return {*builder, builder->CreateFSub(value, other.value)}; }
  Real operator*(Real other) const { return {*builder, builder->CreateFMul(value, other.value)}; }
  Real operator/(Real other) const { return {*builder, builder->CreateFDiv(value, other.value)}; }
  Real operator+(double other) const { return *this + like(other); }
  Real operator*(double other) const { return *this * like(other); }
  llvm::Value* operator<(Real other) const { return builder->CreateFCmpOLT(value, other.value); }
  llvm::Value* operator==(Real other) const { return builder->CreateFCmpOEQ(value, other.value); }
};

Real select(llvm::Value* condition, Real yes, Real no);
// Both give `a` if either is NaN.
Real max(Real a, Real b);
Real min(Real a, Real b);

Real abs(Real x);
Real floor(Real x);
Real nearest_whole(Real x);
Real fmod(Real x, Real y);
Real pow(Real x, Real y);
Real exp(Real x);
Real log(Real x);
Real sin(Real x);
Real cos(Real x);
Real tanh(Real x);
Real erf(Real x);
Real erfc(Real x);
Real expm1(Real x);
Real log1p(Real x);

}  // namespace runnel::llvm_codegen
