// A float32 is nearly the sum of two bfloat16s, a high part and a low one. Of the four products of those
// parts, that of the two low ones is too small to matter.
#include <cmath>

#include "engine/schedule/product_scaler.h"
#include "engine/schedule/staging.h"

namespace runnel {
namespace {

/// The last axis is made up to the terms of whole instructions.
SumBlocks in_whole_instructions(const std::vector<Axis>& depth) {
  constexpr int64_t kMostTerms = 32, kFewestTerms = 4;
  SumBlocks blocks{.inner = depth};
  const Axis& last = depth.back();
  blocks.inner.back().extent =
      in_whole_tiles(last.largest(), last.largest() > kMostTerms ? kMostTerms : kFewestTerms);
  if (blocks.inner.back().extent != last.extent) blocks.overhang.push_back({last.symbol(), last.extent});
  return blocks;
}

Value part_of(const Value& whole, const Value& is_low) {
  const Value high = to_float(Value::cast(DataType::Bfloat16, whole));
  return Value::cast(DataType::Bfloat16, select(is_low, whole - high, whole));
}

}  // namespace

ScaledForm restate_in_parts(Computation& computation, const Stage& original) {
  const SumBlocks blocks = in_whole_instructions(contraction_of(computation, original).value().depth.axes);
  ProductScaler scaler(computation, original, blocks);
  // The two small products come first, while the sum is small too.
  const Axis product{blocks.inner.front().name + "_part", 3};
  const auto is_product = [&](int64_t number) { return Value::index(equal(product.symbol(), number)); };
  const std::vector<Axis> depth = axes_in_turn({{product}, blocks.inner});

  const Value step = scaler.step_of_weights(INFINITY, 1);
  const Value w =
      scaler.add_constant("weight_parts",
                          {.target = {},
                           .axes = axes_in_turn({depth, scaler.filters()}),
                           .result = part_of(select(step, scaler.weights() / step, 0), is_product(1))},
                          DataType::Bfloat16);
  // A row's largest value becomes 1, and so has no low part. That keeps the bound where it is alone.
  const auto [scale, scaled] = scaler.scale_input_to_peak(1);
  const Value x = scaler.add_preparing(
      "parts", {.target = {}, .axes = depth, .result = part_of(scaled, is_product(0))}, DataType::Bfloat16);

  // A low part may have the other sign, so an infinity meets the high one alone.
  const Value plain = scaler.plain_term(to_float(w) * step);
  return scaler.finish(depth, x * w, Value::reduced() * step * (1 / scale),
                       select(is_product(2) + is_product(1) * less(abs(plain), INFINITY), plain, 0));
}

}  // namespace runnel
