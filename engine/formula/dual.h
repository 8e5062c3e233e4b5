#pragma once

#include <array>
#include <cmath>

namespace runnel {

/// A number with its derivatives by the three operands of an operation.
struct Dual {
  double value;
  std::array<double, 3> slopes;

  Dual(double constant, std::array<double, 3> derivatives = {}) : value(constant), slopes(derivatives) {}

  /// The chain rule, for a function of two numbers with the derivatives `by_a` and `by_b`.
  static Dual chained(double result, const Dual& a, double by_a, const Dual& b, double by_b) {
    return {result,
            {a.slopes[0] * by_a + b.slopes[0] * by_b, a.slopes[1] * by_a + b.slopes[1] * by_b,
             a.slopes[2] * by_a + b.slopes[2] * by_b}};
  }

  friend Dual operator+(const Dual& a, const Dual& b) { return chained(a.value + b.value, a, 1, b, 1); }
  friend Dual operator-(const Dual& a, const Dual& b) { return chained(a.value - b.value, a, 1, b, -1); }
  friend Dual operator*(const Dual& a, const Dual& b) {
    return chained(a.value * b.value, a, b.value, b, a.value);
  }
  friend Dual operator/(const Dual& a, const Dual& b) {
    const double inverse = 1 / b.value;
    return chained(a.value * inverse, a, inverse, b, -a.value * inverse * inverse);
  }
  friend Dual log(const Dual& a) { return chained(std::log(a.value), a, 1 / a.value, 0, 0); }
  friend Dual sqrt(const Dual& a) {
    const double root = std::sqrt(a.value);
    return chained(root, a, 0.5 / root, 0, 0);
  }
};

}  // namespace runnel
