#include "engine/schedule/scaled_blocks.h"

#include <algorithm>
#include <cfloat>
#include <cmath>

#include "engine/formula/rewrite.h"
#include "engine/schedule/contraction.h"
#include "engine/schedule/staging.h"
#include "engine/schedule/structure.h"

namespace runnel {
namespace {

/// The error grows with the root of a block's length. At this one it is two thirds of TF32's.
constexpr int64_t kMaxBlockTerms = 384;
/// With fewer filters or terms, rounding the input takes as long as it saves.
constexpr double kMinScaledSide = 32;
/// The 2-norms of the blocks. Rounding adds up to 10 and 20 to them, and their product stays below 2^31.
constexpr float kInputNorm = 32750, kWeightsNorm = 65500;
/// A faint value counts as at least this in a sum of squares, so that only zeros give 0.
constexpr float kLeastSquare = 0x1p-100F;
/// A block that needs more is too faint for its sum of squares to be trusted.
constexpr float kMaxScale = kInputNorm * 0x1p40F;

/// The reduction as blocks of equal shape. They may reach past its end.
struct Blocks {
  std::vector<Axis> counter;  ///< Empty if there is just one.
  std::vector<Axis> inner;
  Bindings positions;                    ///< Of the reduction's own axes.
  std::vector<Stage::Guard> overhang{};  ///< In terms of those.
};

Blocks cut_into_blocks(const std::vector<Axis>& depth) {
  Blocks blocks;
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

class BlockScaler {
 public:
  BlockScaler(Computation& computation, const Stage& original, const Contraction& product)
      : computation_(computation),
        original_(original),
        blocks_(cut_into_blocks(product.depth.axes)),
        depth_(axes_in_turn({blocks_.counter, blocks_.inner})),
        filters_(product.w.rows.axes),
        x_(in_blocks(product.x.value.access())),
        w_(in_blocks(product.w.value.access())) {
    for (const Axis& axis : original.axes) {
      const bool moves_x = mentions(product.x.value, axis);
      if (moves_x) form_.rows.push_back(axis);
      if (moves_x && mentions(product.w.value, axis)) sets_.push_back(axis);
    }
    form_.filter = filters_.back();
  }

  ScaledForm run() {
    const Value balance = balance_terms();
    const Value balanced = select(balance, w_ / balance, 0);
    const Value step = step_of_weights(balanced);
    const Value weights = round_weights(balanced / step);
    const Value scale = scale_input(x_ * balance);
    form_.input = add("rounded", {.target = {},
                                  .axes = axes_in_turn({form_.rows, depth_}),
                                  .result = Value::cast(DataType::Int16, rounded(x_ * balance * scale))},
                      DataType::Int16);
    // A NaN needs no alarm: it spoils its row's scale, and so all the results that it should.
    const Value is_wild = equal(scale, 0) + less(kMaxScale, scale) * less(scale, INFINITY);
    form_.alarm = add("alarm", blocks_.counter.empty()
                                   ? Stage{.target = {}, .axes = form_.rows, .result = is_wild}
                                   : Stage{{}, form_.rows, blocks_.counter, Reducer::Sum, is_wild});
    form_.plain = {.stage = original_.target.tensor,
                   .alarm = form_.alarm.target,
                   .input = loads_of(x_).front().tensor,
                   .reduce_axes = depth_,
                   .term = x_ * (to_float(weights) * step * balance),
                   .result = original_.result};
    Stage& product = computation_.stage(original_.target.tensor);
    product.reduce_axes = depth_;
    product.term = to_float(Value::load(form_.input.target) * weights) * step * (1 / scale);
    return form_;
  }

 private:
  /// The element, or 0 past the end of the sum. Its tensor need not end there.
  Value in_blocks(Access element) const {
    for (const auto& [position, limit] : blocks_.overhang) {
      for (size_t d = 0; d < element.indices.size(); ++d)
        element.checked |= mentions(element.indices[d], position.name()) ? 1U << d : 0;
    }
    Value value = Value::load(std::move(element));
    for (const auto& [position, limit] : blocks_.overhang)
      value = select(Value::index(less(position, limit)), value, 0);
    return map_formulas(value, substitution(blocks_.positions));
  }

  Stage add(const std::string& name, Stage stage, DataType type = DataType::Float32,
            Role role = Role::Temporary) {
    return add_stage_before(computation_, original_.target.tensor, name, std::move(stage), type, role);
  }

  Value add_constant(const std::string& name, Stage stage, DataType type = DataType::Float32) {
    return Value::load(form_.constants.emplace_back(add(name, std::move(stage), type, Role::Derived)).target);
  }

  // Each term's usual weight moves over to the input. A feature of large values and small weights then hides
  // nothing in its neighbours.
  Value balance_terms() {
    const Value size =
        add_constant("filter_size", {{}, axes_in_turn({sets_, filters_}), depth_, Reducer::Sum, abs(w_)});
    const auto ratio = static_cast<float>(point_count(depth_) / point_count(filters_));
    return add_constant("balance", {.target = {},
                                    .axes = axes_in_turn({sets_, depth_}),
                                    .reduce_axes = filters_,
                                    .term = abs(w_) / max(size, FLT_MIN),
                                    .result = Value::reduced() * ratio});
  }

  Value step_of_weights(const Value& weight) {
    const std::vector<Axis> axes = axes_in_turn({sets_, blocks_.counter, filters_});
    const Value peak = add_constant("weight_peak", {{}, axes, blocks_.inner, Reducer::Max, abs(weight)});
    const Value part = weight / max(peak, FLT_MIN);
    const Value step = peak * max(sqrt(Value::reduced()) / kWeightsNorm, 1.0F / INT16_MAX);
    return add_constant("weight_step", {{}, axes, blocks_.inner, Reducer::Sum, part * part, step});
  }

  /// No weight but 0 becomes 0, since an infinity times it must keep its sign.
  Value round_weights(const Value& steps) {
    const Value whole = select(rounded(steps), rounded(steps), less(0, steps) - less(steps, 0));
    return add_constant("rounded_weights",
                        {.target = {},
                         .axes = axes_in_turn({sets_, depth_, filters_}),
                         .result = Value::cast(DataType::Normed16, whole)},
                        DataType::Normed16);
  }

  /// A block of zeros gets an infinite scale. Its NaNs become 0 as integers.
  Value scale_input(const Value& x) {
    form_.scales = add("scale", {.target = {},
                                 .axes = axes_in_turn({form_.rows, blocks_.counter}),
                                 .reduce_axes = blocks_.inner,
                                 .term = max(x * x, min(abs(x), kLeastSquare)),
                                 .result = kInputNorm / sqrt(Value::reduced())});
    return Value::load(form_.scales.target);
  }

  Computation& computation_;
  const Stage& original_;
  Blocks blocks_;
  std::vector<Axis> depth_, filters_;
  std::vector<Axis> sets_;  ///< They tell sets of filters apart, as a convolution's groups do.
  Value x_, w_;
  ScaledForm form_;
};

}  // namespace

std::optional<Access> weights_to_scale(const Computation& computation, const Stage& stage) {
  const std::optional<Contraction> product = contraction_of(computation, stage);
  if (!product || varies(shape_of(stage.reduce_axes)) || varies(shape_of(product->w.rows.axes)) ||
      std::min(point_count(stage.reduce_axes), point_count(product->w.rows.axes)) < kMinScaledSide)
    return {};
  for (const Operand& operand : {product->x, product->w}) {
    if (operand.value.op() != ValueOp::Load || operand.type != DataType::Float32 ||
        !packs_compactly(computation, stage, operand.value.access()))
      return {};
  }
  const Access& weights = product->w.value.access();
  const Tensor& tensor = computation.tensor(weights.tensor);
  const auto has_stride = [&](const Axis& axis) {
    return stride_along(weights, tensor.shape, axis.name).has_value();
  };
  if (tensor.role != Role::Constant || weights.checked != 0 || is_constant(computation, product->x.value) ||
      !std::ranges::all_of(stage.all_axes(), has_stride))
    return {};
  return weights;
}

std::optional<ScaledForm> restate_in_scaled_blocks(Computation& computation, const std::string& stage) {
  const Stage original = computation.stage(stage);
  const std::optional<Access> weights = weights_to_scale(computation, original);
  if (!weights || !computation.tensor(weights->tensor).may_round) return {};
  return BlockScaler(computation, original, contraction_of(computation, original).value()).run();
}

}  // namespace runnel
