#pragma once

#include "engine/formula/formula.h"
#include "engine/support/matrix.h"

namespace runnel {

/// Formulas compiled to a flat program that gives values and gradients for a batch of points.
/// A tape is immutable; one row of a matrix is one point.
class Tape {
 public:
  /// Every symbol in `outputs` must be among `inputs`, and so must the `size_key` of every size.
  Tape(const std::vector<std::string>& inputs, std::span<const Formula> outputs);

  size_t size() const { return instructions_.size(); }

  /// The intermediate values of one forward pass, which `backward` needs.
  using Trace = std::vector<double>;

  Matrix forward(const Matrix& points) const;
  Matrix forward(const Matrix& points, Trace& trace) const;
  /// For each point of the traced pass, the gradient of `sum(weights * outputs)` by the inputs.
  /// Steps, such as `Less` and rounded division, have a zero gradient.
  Matrix backward(const Trace& trace, const Matrix& weights) const;

 private:
  struct Instruction {
    Op op;
    uint32_t a = 0, b = 0, c = 0;
    double constant = 0;
  };
  class Compiler;

  void forward_group(const Matrix& points, size_t first, double* values, Matrix& results) const;
  void backward_group(const double* values, double* adjoints) const;

  size_t input_count_;
  std::vector<Instruction> instructions_;  ///< The inputs come first.
  std::vector<uint32_t> outputs_;
};

}  // namespace runnel
