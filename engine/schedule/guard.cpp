#include "engine/schedule/guard.h"

#include <algorithm>
#include <cmath>

#include "engine/formula/rewrite.h"
#include "engine/schedule/staging.h"

namespace runnel {
namespace {

/// A group is wild if it has more than this many times the energy of its faintest part.
constexpr float kMaxEnergyRatio = 0x1p12F;
/// A part of zeros has no scale to compare with, and leaves a result its bias. So it counts as this much.
constexpr float kEnergyOfZeros = 16;
/// A filter with small weights is tame even if some taps are next to nothing, as pruning leaves them.
constexpr float kLeastTapEnergy = 1;
// These keep dead filters and channels from making infinities, or denormal numbers, which are slow.
constexpr float kLeastFilterEnergy = 0x1p-100F;
constexpr float kLeastShare = 0x1p-60F;

/// 1 or 0. A total that is NaN or infinite fails the comparison too.
Value is_wild(const Value& total, const Value& faintest) {
  return 1 - less(total * (1 / kMaxEnergyRatio), faintest);
}

Value squared(const Access& element) {
  const Value value = to_float(Value::load(element));
  return value * value;
}

Value sum_of(const std::vector<Value>& values) {
  Value sum = values.front();
  for (const Value& value : std::span(values).subspan(1)) sum = sum + value;
  return sum;
}

Value least_of(const std::vector<Value>& values) {
  Value least = values.front();
  for (const Value& value : std::span(values).subspan(1)) least = min(least, value);
  return least;
}

/// `value` at each point of `axes`.
std::vector<Value> at_each_point(const Value& value, std::span<const Axis> axes) {
  if (axes.empty()) return {value};
  std::vector<Value> values;
  for (int64_t position = 0; position < axes.front().largest(); ++position) {
    const Value there = map_formulas(value, substitution({{axes.front().name, position}}));
    std::ranges::copy(at_each_point(there, axes.subspan(1)), std::back_inserter(values));
  }
  return values;
}

class GuardWriter {
 public:
  GuardWriter(Computation& computation, const FastForm& form) : computation_(computation), form_(form) {
    for (const Axis& axis : computation.stage(form.stage).axes) {
      if (form.plain.weights.mentions(axis.name) && axis.name != form.filter.name) sets_.push_back(axis);
    }
    for (const Axis& axis : form.plain.reduce_axes) {
      if (std::ranges::count(form.mixed_axes, axis.name, &Axis::name) == 0) channels_.push_back(axis);
    }
    std::ranges::stable_sort(channels_, {}, &Axis::largest);
  }

  GuardStages run() {
    const Access weights = keep_weights();
    test_input(weigh_channels(weights));
    add_plain_sum(weights);
    return stages_;
  }

 private:
  Stage add(const std::string& reader, const std::string& name, Stage stage,
            DataType type = DataType::Float32) {
    return add_stage_before(computation_, reader, name, std::move(stage), type);
  }

  Access add_constant(Stage stage, const std::string& name, DataType type = DataType::Float32) {
    const std::string first = computation_.stages[stages_.constants.size()].target.tensor;
    stages_.constants.push_back(
        add_stage_before(computation_, first, name, std::move(stage), type, Role::Derived));
    return stages_.constants.back().target;
  }

  Access keep_weights() {
    const Stage copy{.target = {},
                     .axes = axes_in_turn({sets_, form_.mixed_axes, channels_, {form_.filter}}),
                     .result = Value::load(form_.plain.weights)};
    return add_constant(copy, "plain_weights", computation_.tensor(form_.plain.weights.tensor).type);
  }

  // A channel counts by its mean share in the filters' energy, so one with large values and small weights
  // hides nothing in the others. A wild filter makes the shares infinite, which raises every alarm.
  Access weigh_channels(const Access& weights) {
    const Access tap_energy = add_constant({.target = {},
                                            .axes = axes_in_turn({sets_, form_.mixed_axes, {form_.filter}}),
                                            .reduce_axes = channels_,
                                            .term = squared(weights)},
                                           "tap_energy");
    const std::vector<Value> taps = at_each_point(Value::load(tap_energy), form_.mixed_axes);
    const Value total = sum_of(taps);
    const Value scale = select(is_wild(total, max(least_of(taps), kLeastTapEnergy)), INFINITY,
                               1 / (total + kLeastFilterEnergy));
    const Access filter_scale = add_constant(
        {.target = {}, .axes = axes_in_turn({sets_, {form_.filter}}), .result = scale}, "filter_scale");
    const auto filters = static_cast<float>(form_.filter.largest());
    return add_constant({.target = {},
                         .axes = axes_in_turn({sets_, channels_}),
                         .reduce_axes = axes_in_turn({form_.mixed_axes, {form_.filter}}),
                         .term = squared(weights) * Value::load(filter_scale),
                         .result = Value::reduced() / filters + kLeastShare},
                        "channel_share");
  }

  /// The test follows the stage that prepares the input, ahead of all that it may spare.
  void test_input(const Access& channel_share) {
    const std::string spared = std::next(&computation_.stage(form_.plain.input.tensor))->target.tensor;
    std::vector<Value> squares(form_.part.size());
    std::ranges::transform(form_.part, squares.begin(), squared);
    const Value term = sum_of(squares) * Value::load(channel_share);
    stages_.energy = add(spared, "energy",
                         {.target = {}, .axes = form_.part_axes, .reduce_axes = channels_, .term = term});
    std::vector<Value> energies;
    std::vector<Value> scales;
    for (const FastForm::Member& member : form_.group) {
      const Value energy = energies.emplace_back(load(stages_.energy.target.tensor, member.indices));
      const Value scale = select(energy, energy, kEnergyOfZeros);
      scales.push_back(member.is_needed.is(1) ? scale
                                              : select(Value::index(member.is_needed), scale, INFINITY));
    }
    const Value alarm = is_wild(sum_of(energies), least_of(scales));
    stages_.alarm = add(spared, "alarm", {.target = {}, .axes = form_.group_axes, .result = alarm});
  }

  void add_plain_sum(const Access& weights) {
    const Stage last = computation_.stage(form_.stage);
    std::vector<Axis> filter_last = last.axes;
    std::ranges::stable_partition(filter_last,
                                  [&](const Axis& axis) { return axis.name != form_.filter.name; });
    stages_.plain_sum = add(form_.stage, "plain_sum",
                            {.target = {},
                             .axes = filter_last,
                             .reduce_axes = axes_in_turn({form_.mixed_axes, channels_}),
                             .term = Value::load(form_.plain.input) * Value::load(weights)});
    stages_.plain = {
        .stage = form_.stage,
        .alarm = stages_.alarm.target,
        .input = form_.plain.input.tensor,
        .sum = {.target = {},
                .axes = last.axes,
                .result = with_reduced(form_.plain.result, Value::load(stages_.plain_sum.target)),
                .guards = last.guards}};
  }

  Computation& computation_;
  const FastForm& form_;
  std::vector<Axis> sets_;      ///< They tell sets of filters apart, as a convolution's groups do.
  std::vector<Axis> channels_;  ///< The reduction axes that are not mixed, with the longest last.
  GuardStages stages_;
};

}  // namespace

Stage add_plain_form(Computation& computation, const PlainForm& form) {
  const Stage plain = add_stage_before(computation, form.stage, "plain_result", form.sum,
                                       computation.tensor(form.stage).type);
  Value& result = computation.stage(form.stage).result;
  result = select(Value::load(form.alarm), Value::load(plain.target), result);
  return plain;
}

GuardStages add_guard(Computation& computation, const FastForm& form) {
  return GuardWriter(computation, form).run();
}

}  // namespace runnel
