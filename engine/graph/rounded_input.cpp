#include "engine/graph/rounded_input.h"

#include <fmt/format.h>

#include <cfloat>

#include "engine/graph/edge_operators.h"
#include "engine/graph/rounded_weights.h"
#include "engine/tensor/operators.h"

namespace runnel {
namespace {

/// A kernel of several stages, each of which writes a tensor with a dimension for each of its axes.
class StageList {
 public:
  /// Stages read them under their `operand_name`.
  explicit StageList(Edges operands) : operands_(std::move(operands)) {
    for (const Edge operand : operands_)
      computation_.tensors.push_back(
          {operand_name(computation_.tensors.size()), operand.shape(), Role::Input});
  }

  Access add(const std::string& name, Stage stage) {
    stage.target = {name, operators::symbols(stage.axes)};
    computation_.tensors.push_back({name, shape_of(stage.axes), Role::Temporary});
    return computation_.stages.emplace_back(std::move(stage)).target;
  }

  Edge finish(const std::string& label, DataType type = DataType::Float32) {
    computation_.tensors.back().role = Role::Output;
    return add_unfolded_node(label, computation_, operands_, type);
  }

 private:
  Edges operands_;
  Computation computation_;
};

/// The term whose number differs from `term` in the two bits from `stride` on, wherever `flipped` has a 1.
/// It is written digit by digit, so that its range shows.
Formula partner_of(const Formula& term, int64_t stride, int flipped) {
  const auto digit = [&](int bit) {
    const Formula own = mod(floor_div(term, stride << bit), 2);
    return ((flipped >> bit & 1) != 0 ? 1 - own : own) * (stride << bit);
  };
  return floor_div(term, 4 * stride) * (4 * stride) + digit(1) + digit(0) + mod(term, stride);
}

Edge rotated(Edge x, const std::vector<Axis>& axes, const std::function<Access(const Formula& term)>& source,
             bool copies_first, int rotations) {
  const Formula term = axes.back().symbol();
  StageList list({x});
  std::optional<Access> last;
  if (copies_first)
    last = list.add("gathered", {.target = {}, .axes = axes, .result = Value::load(source(term))});
  for (int level = 0; level < rotations; ++level) {
    const auto at = [&](int flipped) {
      const Formula partner = flipped == 0 ? term : partner_of(term, int64_t{1} << (2 * level), flipped);
      if (!last) return Value::load(source(partner));
      Access read = *last;
      read.indices.back() = partner;
      return Value::load(read);
    };
    last = list.add(level + 1 == rotations ? "y" : fmt::format("mixed_{}", level + 1),
                    {.target = {}, .axes = axes, .result = (at(1) - at(0)) + (at(2) + at(3))});
  }
  return list.finish("rotate");
}

/// The squares are taken relative to the peak, so that none overflows or vanishes.
Edge steps_of_blocks(Edge x, std::vector<Axis> axes, const BlockForm& form) {
  const Value element = load("x", operators::symbols(axes));
  const Axis term = axes.back();
  axes.pop_back();
  const float for_peak = 1 / static_cast<float>(form.input_peak);
  StageList list({x});
  if (form.input != BlockForm::Input::ShortBlocks) {
    std::vector<Axis> sharing{term};
    if (form.input == BlockForm::Input::Rows)
      sharing.insert(sharing.begin(), std::exchange(axes.back(), {"all", 1}));
    list.add("y", {{}, axes, sharing, Reducer::Max, abs(element), Value::reduced() * for_peak});
    return list.finish("scale");
  }
  const Value peak = Value::load(list.add("peak", {{}, axes, {term}, Reducer::Max, abs(element)}));
  const Value unit =
      Value::load(list.add("unit", {.target = {}, .axes = axes, .result = 1 / max(peak, FLT_MIN)}));
  const auto squares_of = [&](const char* name, int half) {
    const Value part = element * unit,
                is_in_half = Value::index(equal(mod(floor_div(term.symbol(), 2), 2), half));
    return Value::load(list.add(name, {{}, axes, {term}, Reducer::Sum, part * part * is_in_half}));
  };
  const Value first = squares_of("first_half", 0), second = squares_of("second_half", 1);
  list.add("y", {.target = {},
                 .axes = axes,
                 .result = peak * max(sqrt(max(first, second)) * (1 / kShortInputNorm), for_peak)});
  return list.finish("scale");
}

Edge codes_of(Edge x, Edge steps, const std::vector<Axis>& axes, int zero) {
  const std::vector<Axis> blocks(axes.begin(), axes.end() - 1);
  StageList list({x, steps});
  const Value step = load("z", operators::broadcast_indices(steps.shape(), blocks));
  const Access scale = list.add("scale", {.target = {}, .axes = blocks, .result = 1 / max(step, FLT_MIN)});
  const Value code = rounded(load("x", operators::symbols(axes)) * Value::load(scale));
  list.add("y", {.target = {}, .axes = axes, .result = zero == 0 ? code : code + static_cast<float>(zero)});
  return list.finish("quantize", zero == 0 ? DataType::Int8 : DataType::Uint8);
}

}  // namespace

RoundedInput round_input(
    Edge x, const Shape& positions, int64_t channels, const std::set<size_t>& summed,
    const std::function<Access(const Indices& position, const Formula& channel)>& element,
    const BlockForm& form, int zero) {
  std::vector<Axis> axes;
  for (const Size& size : positions) axes.push_back({fmt::format("p{}", axes.size()), size});
  const Indices position = operators::symbols(axes);
  const Axis block{"b", tiles_needed(channels, form.block)}, term{"k", form.block};
  axes.insert(axes.end(), {block, term});
  const auto source = [&](const Formula& at) { return element(position, block.symbol() * form.block + at); };
  const bool is_in_runs =
      channels % form.block == 0 && step_length(source(term.symbol()), x.shape(), "k") == 1;
  const Edge values = rotated(x, axes, source, !is_in_runs, form.rotations);

  Edge steps = steps_of_blocks(values, axes, form);
  if (form.input == BlockForm::Input::Rows && !summed.empty())
    steps = reduce(steps, summed, operators::Reduction::Max);
  RoundedInput input{codes_of(values, steps, axes, zero), steps};
  if (form.weight_bits == 4) {
    StageList list({input.codes});
    const Value each = load("x", operators::symbols(axes));
    axes.pop_back();
    list.add(
        "y",
        {{}, axes, {term}, Reducer::Sum, each, to_float(Value::reduced()) / static_cast<float>(form.block)});
    input.means = list.finish("mean");
  }
  return input;
}

}  // namespace runnel
