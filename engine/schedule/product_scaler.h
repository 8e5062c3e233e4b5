#pragma once

#include "engine/schedule/contraction.h"
#include "engine/schedule/scaled_form.h"

/// What the scaled methods share, and each one's restatement.
namespace runnel {

/// A reduction as blocks of equal shape, each with scales of its own. They may reach past its end.
struct SumBlocks {
  std::vector<Axis> counter{};  ///< Empty if there is just one.
  std::vector<Axis> inner{};
  Bindings positions{};                  ///< Of the reduction's own axes.
  std::vector<Stage::Guard> overhang{};  ///< In terms of those.
};

/// Adds stages to a computation, just before one of its products.
class ProductScaler {
 public:
  /// Both operands are multiplied by `sign`, which may vary along the sum.
  ProductScaler(Computation& computation, const Stage& original, SumBlocks blocks, const Value& sign = 1);

  /// The operands, with each term's usual weight moved over to the input. A feature of large values and small
  /// weights then hides nothing in its neighbours.
  Value input() const { return x_ * balance_; }
  Value weights() const { return select(balance_, w_ / balance_, 0); }
  /// One term of the sum as it was written, from a value that stands for `weights()`.
  Value plain_term(const Value& weight) const { return x_ * (weight * balance_); }

  /// What a block of `weights()` must be divided by, to stay within a 2-norm and a largest size.
  Value step_of_weights(float norm, float largest);
  /// Adds what each block of `input()` is to be multiplied by. A row with a finite scale above `largest`, or
  /// one next to 0, has an alarm.
  Value scale_input(Reducer reducer, const Value& term, const Value& scale, float largest);
  /// The same, for a scale that brings the block's largest size to `peak`. The second is the scaled input.
  std::pair<Value, Value> scale_input_to_peak(float peak);

  /// The stage also has an axis for each of the sets of filters, or for each of the rows, before its own.
  Value add_constant(const std::string& name, Stage stage, DataType type = DataType::Float32);
  Value add_preparing(const std::string& name, Stage stage, DataType type = DataType::Float32);

  /// Gives the product its new sum, for which `Value::reduced()` stands in `total`.
  ScaledForm finish(const std::vector<Axis>& reduce_axes, const Value& term, const Value& total,
                    const Value& plain_term);

  const std::vector<Axis>& depth() const { return depth_; }
  const std::vector<Axis>& filters() const { return filters_; }

 private:
  Value in_blocks(Access element) const;
  Stage add(const std::string& name, Stage stage, DataType type, Role role);

  Computation& computation_;
  const Stage& original_;
  SumBlocks blocks_;
  std::vector<Axis> depth_, filters_;
  std::vector<Axis> sets_;  ///< They tell sets of filters apart, as a convolution's groups do.
  Value x_, w_, balance_;
  ScaledForm form_;
};

/// As 16-bit integers. Each block of a row or a filter is scaled to a 2-norm at which no sum can overflow.
ScaledForm restate_in_scaled_blocks(Computation& computation, const Stage& original);

/// By Winograd's inner product, which trades one multiplication in three for two additions.
ScaledForm restate_in_pairs(Computation& computation, const Stage& original);

/// As three products of the bfloat16 parts of its operands.
ScaledForm restate_in_parts(Computation& computation, const Stage& original);

}  // namespace runnel
