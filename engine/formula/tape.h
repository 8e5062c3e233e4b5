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
  struct Trace {
    double sharpness = 0;  ///< Above 0, the pass gives what `smoothing` would make of the formulas.
    std::vector<double> values{};
  };

  Matrix forward(const Matrix& points) const;
  Matrix forward(const Matrix& points, Trace& trace) const;
  /// For each point of the traced pass, the gradient of `sum(weights * outputs)` by the inputs.
  /// Unless they are smoothed, steps such as `Less` and rounded division have a zero gradient.
  Matrix backward(const Trace& trace, const Matrix& weights) const;

 private:
  struct Instruction {
    Op op;
    bool moves = false;  ///< It depends on a symbol, and not just on sizes.
    uint32_t a = 0, b = 0, c = 0;
    double constant = 0;
  };
  class Compiler;

  void forward_group(const Matrix& points, size_t first, double sharpness, double* values,
                     Matrix& results) const;
  void backward_group(double sharpness, const double* values, double* adjoints) const;

  size_t input_count_;
  std::vector<Instruction> instructions_;  ///< The inputs come first.
  std::vector<uint32_t> outputs_;
};

}  // namespace runnel
