// Restates a product of floats as one of whole numbers in blocks. One axis of the sum, the channels, is cut
// into those blocks. Any others are taps, so a convolution needs nothing of its own.
#include <algorithm>

#include "engine/formula/rewrite.h"
#include "engine/graph/partition.h"
#include "engine/graph/rounded_input.h"
#include "engine/graph/rounded_weights.h"
#include "engine/schedule/contraction.h"
#include "engine/schedule/staging.h"
#include "engine/schedule/structure.h"
#include "engine/target/matrix_instructions.h"
#include "engine/tensor/canonical.h"
#include "engine/tensor/operators.h"

namespace runnel {
namespace {

/// Arm and GPUs multiply two signed bytes. The vectors of x86 take one that is unsigned.
int input_zero(const BlockForm& form, const Target& target) {
  if (form.input == BlockForm::Input::ShortBlocks) return form.input_peak;
  const bool takes_signed =
      std::ranges::any_of(matrix_instructions_of(target), [](const MatrixInstruction* row) {
        return row->x == DataType::Int8 && row->w == DataType::Int8 && row->fragment != Fragment::Tiles;
      });
  return takes_signed || form.weight_bits == 4 || form.input == BlockForm::Input::Floats ? 0 : INT8_MAX + 1;
}

class Quantiser {
 public:
  Quantiser(Graph& graph, const Node& node, const Target& target)
      : graph_(graph),
        node_(node),
        form_(node.rounding->form.value()),
        zero_(input_zero(form_, target)),
        computation_(canonicalize(node.computation)),
        stage_(computation_.stages.front()),
        product_(contraction_of(computation_, stage_).value()),
        x_(product_.x.value.access()),
        w_(product_.w.value.access()) {
    for (size_t a = 0; const Tensor& argument : computation_.arguments())
      values_[argument.name] = node.inputs[a++];
  }

  /// Adds the kernels for the input to the graph, and returns the product.
  std::optional<Node> run() {
    const bool has_weights = is_constant(computation_, product_.w.value) && !product_.w.rows.axes.empty();
    if (!has_weights || !find_channels() || !has_plain_operands()) return {};
    block_ = {fresh_axis("b"), tiles_needed(channels_.largest(), form_.block)};
    half_ = {fresh_axis("half"), 8 / form_.weight_bits};
    byte_ = {fresh_axis("t"), form_.block / half_.extent};
    restate();
    const std::vector<Access> reads = stage_.loads();
    std::erase_if(computation_.tensors, [&](const Tensor& tensor) {
      return tensor.role != Role::Output && std::ranges::count(reads, tensor.name, &Access::tensor) == 0;
    });
    Node node = node_;
    node.inputs.clear();
    for (const Tensor& argument : computation_.arguments()) node.inputs.push_back(values_.at(argument.name));
    node.computation = computation_;
    return node;
  }

 private:
  Shape shape_of_tensor(const Access& element) const { return computation_.tensor(element.tensor).shape; }

  std::string fresh_axis(std::string name) const {
    while (stage_.axis_names().contains(name)) name += "q";
    return name;
  }

  /// The longest axis of the sum that is one whole dimension of the input. A block may be half empty.
  bool find_channels() {
    for (const Axis& axis : stage_.reduce_axes) {
      const auto moves = [&](const Formula& index) { return mentions(index, axis.name); };
      const auto d = static_cast<size_t>(std::ranges::find(x_.indices, axis.symbol()) - x_.indices.begin());
      if (d < x_.indices.size() && shape_of_tensor(x_)[d] == axis.extent &&
          std::ranges::count_if(x_.indices, moves) == 1 && axis.largest() > channels_.largest()) {
        channels_ = axis;
        dimension_ = d;
      }
    }
    for (const Axis& axis : stage_.reduce_axes) {
      if (axis.name != channels_.name) taps_.push_back(axis);
    }
    filters_ = stage_.axes;
    std::erase_if(filters_, [&](const Axis& axis) { return !w_.mentions(axis.name); });
    return channels_.largest() >= form_.block / 2;
  }

  bool has_plain_operands() const {
    constexpr double kMaxTermsInInt32 = INT32_MAX / (UINT8_MAX * INT8_MAX);
    const auto has_strides = [&](const Axis& axis) {
      return stride_along(x_, shape_of_tensor(x_), axis.name) &&
             stride_along(w_, shape_of_tensor(w_), axis.name);
    };
    const auto moves_weights = [&](const Axis& axis) { return w_.mentions(axis.name); };
    return w_.checked == 0 && packs_compactly(computation_, stage_, w_) &&
           std::ranges::all_of(stage_.all_axes(), has_strides) &&
           std::ranges::all_of(stage_.reduce_axes, moves_weights) &&
           (form_.input != BlockForm::Input::Rows || point_count(stage_.reduce_axes) <= kMaxTermsInInt32);
  }

  /// Makes `value` an argument, and reads it.
  Value argument(const std::string& wanted, Edge value, Indices at) {
    const std::string name = computation_.fresh_name(wanted);
    computation_.tensors.insert(
        computation_.tensors.end() - 1,
        {name, value.shape(), value.is_constant() ? Role::Constant : Role::Input, value.type()});
    values_[name] = graph_.storage_of(value.id);
    return load(name, std::move(at));
  }

  Value constant(const std::string& name, const Constant& elements, const std::vector<Axis>& axes) {
    const std::string& origin = graph_.values[values_.at(w_.tensor)].name;
    const ValueId id = graph_.add_value({origin, shape_of(axes), elements.type(), elements});
    return argument(name, {&graph_, id}, operators::symbols(axes));
  }

  RoundedWeights rounded_weights() const {
    const Shape shape = shape_of_tensor(w_);
    WeightPlaces places{offsets_along(w_, shape, filters_), offsets_along(w_, shape, taps_),
                        offsets_along(w_, shape, {&channels_, 1})};
    for (const int64_t first = first_offset(w_, shape, stage_); int64_t& offset : places.filters)
      offset += first;
    return round_weights(graph_.constant_of(values_.at(w_.tensor)).value(), places, form_, zero_);
  }

  /// The input's element at that channel. Past the last one, it meets a weight of 0.
  Access at_channel(Access element, const Formula& channel) const {
    element.indices[dimension_] = channel;
    if (channels_.extent % form_.block != 0) element.checked |= 1U << dimension_;
    return element;
  }

  /// The rounded input has just the positions that the product reads, padding included, so that the product
  /// needs no bounds checks. `read` gets the product's indices into those.
  RoundedInput rounded_input(Indices& read) {
    Shape positions;
    Indices starts;
    std::set<size_t> summed;
    for (size_t d = 0; d < x_.indices.size(); ++d) {
      if (d == dimension_) continue;
      const Limits range = limits_of(x_.indices[d], stage_.extents());
      const auto moves = [&](const Axis& tap) { return mentions(x_.indices[d], tap.name); };
      if (std::ranges::any_of(taps_, moves)) summed.insert(positions.size());
      positions.emplace_back(range.high - range.low + 1);
      starts.push_back(range.low);
      read.push_back(x_.indices[d] - range.low);
    }
    const auto element = [&](const Indices& position, const Formula& channel) {
      Access source = x_;
      source.tensor = "x";
      for (size_t p = 0; p < position.size(); ++p)
        source.indices[p < dimension_ ? p : p + 1] = position[p] + starts[p];
      return at_channel(source, channel);
    };
    const size_t first = graph_.nodes.size();
    const RoundedInput input = round_input(reshape({&graph_, values_.at(x_.tensor)}, shape_of_tensor(x_)),
                                           positions, channels_.largest(), summed, element, form_, zero_);
    for (Node& added : std::span(graph_.nodes).subspan(first)) {
      added.rounding = node_.rounding;
      added.spare_for = node_.spare_for;
      added.caption.module = node_.caption.module;
      if (!node_.caption.nodes.empty()) added.caption.nodes = {node_.caption.nodes.front()};
    }
    return input;
  }

  void restate() {
    const bool by_rows = form_.input == BlockForm::Input::Rows;
    const RoundedWeights weights = rounded_weights();
    const std::vector<Axis> step_axes = by_rows ? filters_ : axes_in_turn({taps_, {block_}, filters_});
    const Formula term = half_.symbol() * byte_.extent + byte_.symbol();
    Value w = constant("w_codes", weights.codes, axes_in_turn({filters_, taps_, {block_, byte_}}));
    const Value w_step = constant("w_step", weights.steps, step_axes);
    if (form_.input == BlockForm::Input::Floats) {
      stage_.term =
          Value::load(at_channel(x_, block_.symbol() * form_.block + term)) * (to_float(w) * w_step);
    } else {
      Indices at;
      const RoundedInput input = rounded_input(at);
      at.push_back(block_.symbol());
      Indices of_step = at, of_code = at;
      for (size_t d = 0; d < at.size(); ++d) of_step[d] = input.steps.size(d) == 1 ? Formula(0) : at[d];
      of_code.push_back(term);
      if (input.means) w = bit_and(shift_right(w, Value::index(half_.symbol() * 4)), 15);
      const Value product = argument("x_codes", input.codes, of_code) * w;
      Value scaled = to_float(by_rows ? Value::reduced() : product);
      if (input.means) scaled = scaled - argument("x_mean", *input.means, at) * kNibbleZero;
      scaled = scaled * w_step;
      if (zero_ != 0) scaled = scaled - constant("w_shift", weights.shifts, step_axes);
      scaled = scaled * argument("x_step", input.steps, of_step);
      stage_.term = by_rows ? product : scaled;
      if (by_rows) stage_.result = with_reduced(stage_.result, scaled);
    }
    stage_.reduce_axes = axes_in_turn({taps_, {block_, half_, byte_}});
  }

  Graph& graph_;
  const Node& node_;
  BlockForm form_;
  int zero_;
  Computation computation_;
  Stage& stage_;
  Contraction product_;
  Access x_, w_;
  std::map<std::string, ValueId> values_;  ///< Of the arguments.
  Axis channels_{"", 0};
  size_t dimension_ = 0;  ///< Of the input, along the channels.
  std::vector<Axis> taps_, filters_;
  Axis block_{}, half_{}, byte_{};  ///< A term lies in a block, in a half of that, and in a byte.
};

}  // namespace

void quantise_products(Graph& graph, const Target& target) {
  const auto has_form = [](const Node& node) { return node.rounding != nullptr && node.rounding->form; };
  if (std::ranges::none_of(graph.nodes, has_form)) return;
  for (Node& node : std::exchange(graph.nodes, {})) {
    if (has_form(node)) {
      std::optional<Node> quantised = Quantiser(graph, node, target).run();
      if (quantised) node = std::move(*quantised);
      if (!quantised) node.rounding = nullptr;
    }
    graph.nodes.push_back(std::move(node));
  }
  // Products of one input round it once.
  merge_twins(graph);
}

}  // namespace runnel
