#include <cmath>

#include "engine/schedule/product_scaler.h"
#include "engine/schedule/staging.h"

namespace runnel {
namespace {

/// The error grows with the root of a block's length. At this one it is two thirds of TF32's.
constexpr int64_t kMaxBlockTerms = 384;
/// The 2-norms of the blocks. Rounding adds up to 10 and 20 to them, and their product stays below 2^31.
constexpr float kInputNorm = 32750, kWeightsNorm = 65500;
/// A faint value counts as at least this in a sum of squares, so that only zeros give 0.
constexpr float kLeastSquare = 0x1p-100F;
/// A block that needs more is too faint for its sum of squares to be trusted.
constexpr float kMaxScale = kInputNorm * 0x1p40F;

SumBlocks cut_into_blocks(const std::vector<Axis>& depth) {
  SumBlocks blocks;
  FusedAxes counted;
  int64_t room = kMaxBlockTerms;
  for (size_t a = depth.size(); a-- > 0;) {
    const Axis& axis = depth[a];
    // An instruction takes two neighbours along the last axis.
    const int64_t unit = a + 1 == depth.size() ? 2 : 1;
    const int64_t pieces = tiles_needed(axis.largest(), room);
    const int64_t length = in_whole_tiles(tiles_needed(axis.largest(), pieces), unit);
    if (pieces > 1) counted.axes.insert(counted.axes.begin(), {axis.name, pieces});
    if (length > 1) blocks.inner.insert(blocks.inner.begin(), {axis.name, length});
    if (pieces * length > axis.largest()) blocks.overhang.push_back({axis.symbol(), axis.extent});
    room = pieces > 1 ? 1 : room / length;
  }
  if (!counted.axes.empty()) {
    blocks.counter.push_back({depth.front().name + "_block", counted.extent()});
    counted.bind(blocks.counter.front().symbol(), blocks.positions);
  }
  for (const Axis& axis : blocks.inner) {
    const auto piece = blocks.positions.find(axis.name);
    if (piece != blocks.positions.end()) piece->second = piece->second * axis.extent + axis.symbol();
  }
  return blocks;
}

}  // namespace

ScaledForm restate_in_scaled_blocks(Computation& computation, const Stage& original) {
  ProductScaler scaler(computation, original,
                       cut_into_blocks(contraction_of(computation, original).value().depth.axes));
  const Value step = scaler.step_of_weights(kWeightsNorm, INT16_MAX);
  const Value steps = scaler.weights() / step;
  // No weight but 0 becomes 0, since an infinity times it must keep its sign.
  const Value whole = select(rounded(steps), rounded(steps), less(0, steps) - less(steps, 0));
  const Value w = scaler.add_constant("rounded_weights",
                                      {.target = {},
                                       .axes = axes_in_turn({scaler.depth(), scaler.filters()}),
                                       .result = Value::cast(DataType::Normed16, whole)},
                                      DataType::Normed16);
  const Value input = scaler.input();
  const Value scale = scaler.scale_input(Reducer::Sum, max(input * input, min(abs(input), kLeastSquare)),
                                         kInputNorm / sqrt(Value::reduced()), kMaxScale);
  // The NaNs of a block of zeros become 0 as integers.
  const Value x = scaler.add_preparing(
      "rounded",
      {.target = {}, .axes = scaler.depth(), .result = Value::cast(DataType::Int16, rounded(input * scale))},
      DataType::Int16);
  return scaler.finish(scaler.depth(), to_float(x * w) * step * (1 / scale), Value::reduced(),
                       scaler.plain_term(to_float(w) * step));
}

}  // namespace runnel
