#pragma once

#include <numbers>

#include "engine/tensor/value.h"

/// Functions that models and expression files share, written with the operations that every back end has.
namespace runnel {

inline Value sigmoid(const Value& x) { return Value(1) / (exp(x * -1) + 1); }
/// The lowering makes this form accurate near 0; see accuracy.h.
inline Value log1p(const Value& x) { return log(x + 1); }

inline Value gelu(const Value& x) { return x * 0.5F * (erf(x * (std::numbers::sqrt2_v<float> / 2)) + 1); }

inline Value gelu_by_tanh(const Value& x) {
  constexpr float kRootTwoOverPi = std::numbers::sqrt2_v<float> * std::numbers::inv_sqrtpi_v<float>;
  return x * 0.5F * (tanh((x + x * x * x * 0.044715F) * kRootTwoOverPi) + 1);
}

/// Every bit of an integer turned over. That reverses the order of the values of any integer type.
inline Value complement(const Value& x) { return Value(0) - x - 1; }

/// A value whose order is the reverse of that of `x`, which has `type`. Applied twice, it gives `x`.
inline Value reversed(const Value& x, DataType type) { return is_integer(type) ? complement(x) : x * -1; }

}  // namespace runnel
