#include "engine/schedule/product_scaler.h"

#include <cfloat>
#include <cmath>

#include "engine/formula/rewrite.h"
#include "engine/schedule/staging.h"

namespace runnel {

ProductScaler::ProductScaler(Computation& computation, const Stage& original, SumBlocks blocks,
                             const Value& sign)
    : computation_(computation),
      original_(original),
      blocks_(std::move(blocks)),
      depth_(axes_in_turn({blocks_.counter, blocks_.inner})) {
  const Contraction product = contraction_of(computation, original).value();
  filters_ = product.w.rows.axes;
  x_ = in_blocks(product.x.value.access());
  w_ = in_blocks(product.w.value.access());
  for (const Axis& axis : original.axes) {
    const bool moves_x = mentions(product.x.value, axis);
    if (moves_x) form_.rows.push_back(axis);
    if (moves_x && mentions(product.w.value, axis)) sets_.push_back(axis);
  }
  form_.filter = filters_.back();
  const Value size = add_constant("filter_size", {{}, filters_, depth_, Reducer::Sum, abs(w_)});
  const auto ratio = static_cast<float>(point_count(depth_) / point_count(filters_));
  balance_ = add_constant("balance", {.target = {},
                                      .axes = depth_,
                                      .reduce_axes = filters_,
                                      .term = abs(w_) / max(size, FLT_MIN),
                                      .result = Value::reduced() * ratio * sign});
}

/// The element, or 0 past the end of the sum. Its tensor need not end there.
Value ProductScaler::in_blocks(Access element) const {
  for (const auto& [position, limit] : blocks_.overhang) {
    for (size_t d = 0; d < element.indices.size(); ++d)
      element.checked |= mentions(element.indices[d], position.name()) ? 1U << d : 0;
  }
  Value value = Value::load(std::move(element));
  for (const auto& [position, limit] : blocks_.overhang)
    value = select(Value::index(less(position, limit)), value, 0);
  return map_formulas(value, substitution(blocks_.positions));
}

Stage ProductScaler::add(const std::string& name, Stage stage, DataType type, Role role) {
  stage.axes = axes_in_turn({role == Role::Derived ? sets_ : form_.rows, stage.axes});
  return add_stage_before(computation_, original_.target.tensor, name, std::move(stage), type, role);
}

Value ProductScaler::add_constant(const std::string& name, Stage stage, DataType type) {
  return Value::load(form_.constants.emplace_back(add(name, std::move(stage), type, Role::Derived)).target);
}

Value ProductScaler::add_preparing(const std::string& name, Stage stage, DataType type) {
  return Value::load(form_.preparing.emplace_back(add(name, std::move(stage), type, Role::Temporary)).target);
}

Value ProductScaler::step_of_weights(float norm, float largest) {
  const std::vector<Axis> axes = axes_in_turn({blocks_.counter, filters_});
  const Value peak = add_constant("weight_peak", {{}, axes, blocks_.inner, Reducer::Max, abs(weights())});
  const Value part = weights() / max(peak, FLT_MIN);
  const Value step = peak * max(sqrt(Value::reduced()) / norm, 1 / largest);
  return add_constant("weight_step", {{}, axes, blocks_.inner, Reducer::Sum, part * part, step});
}

// A NaN needs no alarm: it spoils its row's scale, and so all the results that it should. Only a block of
// zeros has an infinite scale.
Value ProductScaler::scale_input(Reducer reducer, const Value& term, const Value& scale, float largest) {
  constexpr float kLeastScale = 0x1p-100F;
  Value scales = add_preparing("scale", {{}, blocks_.counter, blocks_.inner, reducer, term, scale});
  const Value is_wild = less(scales, kLeastScale) + less(largest, scales) * less(scales, INFINITY);
  form_.alarm = blocks_.counter.empty() ? Stage{.target = {}, .axes = {}, .result = is_wild}
                                        : Stage{{}, {}, blocks_.counter, Reducer::Sum, is_wild};
  return scales;
}

std::pair<Value, Value> ProductScaler::scale_input_to_peak(float peak) {
  constexpr float kFaintestPeak = 0x1p-100F;
  const Value largest = Value::reduced();
  const float most = peak / kFaintestPeak;
  const Value scale = scale_input(Reducer::Max, abs(input()),
                                  select(largest, peak / max(largest, kFaintestPeak / 2), INFINITY), most);
  return {scale, input() * min(scale, most)};
}

ScaledForm ProductScaler::finish(const std::vector<Axis>& reduce_axes, const Value& term, const Value& total,
                                 const Value& plain_term) {
  form_.alarm = add("alarm", form_.alarm, DataType::Float32, Role::Temporary);
  form_.plain = {.stage = original_.target.tensor,
                 .alarm = form_.alarm.target,
                 .input = loads_of(x_).front().tensor,
                 .sum = {{}, original_.axes, reduce_axes, Reducer::Sum, plain_term, original_.result}};
  Stage& product = computation_.stage(original_.target.tensor);
  product.reduce_axes = reduce_axes;
  product.term = term;
  product.result = with_reduced(product.result, total);
  return form_;
}

}  // namespace runnel
