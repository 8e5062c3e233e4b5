// (x0 + w1)(x1 + w0) = x0 w0 + x1 w1 + x0 x1 + w0 w1, and the last two terms are a row's and a filter's own.
// With a plain product after each such pair, two additions and two multiply-adds do the work of three.
#include <algorithm>
#include <cmath>

#include "engine/formula/rewrite.h"
#include "engine/schedule/product_scaler.h"
#include "engine/schedule/staging.h"

namespace runnel {
namespace {

constexpr int64_t kThirds = 3;

/// The sum is one block, with an axis for its thirds before the others. The axis that is cut wastes the
/// least.
SumBlocks cut_into_thirds(std::vector<Axis> depth) {
  Axis& cut = *std::ranges::min_element(depth, {}, [](const Axis& axis) {
    return static_cast<double>(in_whole_tiles(axis.largest(), kThirds)) / static_cast<double>(axis.largest());
  });
  const Axis whole = cut, third{cut.name + "_third", kThirds};
  cut.extent = tiles_needed(whole.largest(), kThirds);
  SumBlocks blocks{.inner = axes_in_turn({{third}, depth}),
                   .positions = {{cut.name, third.symbol() * cut.extent + cut.symbol()}}};
  if (whole.largest() % kThirds != 0) blocks.overhang.push_back({whole.symbol(), whole.extent});
  return blocks;
}

/// Rows that start on a cache line, and an odd number of lines apart, spread over all sets of a cache.
void pad_rows(Tensor& tensor) {
  constexpr int64_t kLine = 16;
  if (const int64_t length = tensor.shape.back(); length > 2 * kLine)
    tensor.shape.back() = (tiles_needed(length, kLine) | 1) * kLine;
}

}  // namespace

ScaledForm restate_in_pairs(Computation& computation, const Stage& original) {
  const SumBlocks blocks = cut_into_thirds(contraction_of(computation, original).value().depth.axes);
  const Axis& third = blocks.inner.front();
  const std::vector<Axis> steps(blocks.inner.begin() + 1, blocks.inner.end());
  const auto in_third = [&](int64_t number, const Value& value) {
    return map_formulas(value, substitution({{third.name, number}}));
  };
  // Every other pair has one sign turned. Otherwise x0 x1 would add up to a great deal after a ReLU.
  Formula step_number = 0;
  for (const Axis& axis : steps) step_number += axis.symbol();
  const Value sign = 1 - 2 * Value::index(equal(third.symbol(), 1) * mod(step_number, 2));
  ProductScaler scaler(computation, original, blocks, sign);

  // The error is least where x0 x1 and w0 w1 add up to about the same. Weights of size 1 give the root of the
  // sum's length, and so does one pair of inputs at this peak.
  const auto norm = static_cast<float>(std::sqrt(point_count(blocks.inner)));
  const float peak = std::sqrt(norm);
  const Value step = scaler.step_of_weights(norm, peak);
  const Value w =
      scaler.add_constant("paired_weights", {.target = {},
                                             .axes = axes_in_turn({blocks.inner, scaler.filters()}),
                                             .result = select(step, scaler.weights() / step, 0)});
  // A mean is added up in doubles.
  const auto count = static_cast<float>(point_count(steps));
  const Value filter_part = count * scaler.add_constant("filter_mean", {{},
                                                                        scaler.filters(),
                                                                        steps,
                                                                        Reducer::Sum,
                                                                        in_third(0, w) * in_third(1, w),
                                                                        Value::reduced() / count});

  const auto [scale, scaled] = scaler.scale_input_to_peak(peak);
  const Value x = scaler.add_preparing("scaled", {.target = {}, .axes = blocks.inner, .result = scaled});
  pad_rows(computation.tensor(x.access().tensor));
  const Value row_part =
      scaler.add_preparing("row_part", {{}, {}, steps, Reducer::Sum, in_third(0, x) * in_third(1, x)});

  const Value pair = (in_third(0, x) + in_third(1, w)) * (in_third(1, x) + in_third(0, w));
  const Value plain = scaler.plain_term(w * step);
  return scaler.finish(steps, pair + in_third(2, x * w),
                       (Value::reduced() - row_part - filter_part) * step * (1 / scale),
                       in_third(0, plain) + in_third(1, plain) + in_third(2, plain));
}

}  // namespace runnel
