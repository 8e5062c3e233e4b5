#include <algorithm>

#include "engine/graph/partition.h"
#include "engine/tensor/canonical.h"
#include "engine/tensor/compose.h"
#include "engine/tensor/typing.h"

namespace runnel {
namespace {

/// An expression that is read twice is copied twice, so chains are capped.
constexpr size_t kMaxFusedSize = 256;

size_t expression_size(const Computation& computation) {
  size_t size = 0;
  for (const Stage& stage : computation.stages) size += node_count(stage.term) + node_count(stage.result);
  return size;
}

bool is_plain_load(const Value& value) { return value.op() == ValueOp::Load && value.access().checked == 0; }

/// Whether a node only moves elements or widens them, or widens weights. Each of its readers then does that
/// itself.
bool is_view(const Computation& computation) {
  const Value& element = computation.stages.front().result;
  const std::vector<Tensor> arguments = computation.arguments();
  if (element.op() == ValueOp::Cast && is_plain_load(element[0]))
    return size_of(element.cast_type()) >= size_of(arguments.front().type) ||
           !is_floating(arguments.front().type);
  return is_plain_load(element) ||
         std::ranges::all_of(arguments, [](const Tensor& tensor) { return tensor.role == Role::Constant; });
}

/// Whether inlining `producer` computes no element twice, and brings no bounds check into a reduction.
bool is_read_once(const Computation& producer, const Computation& consumer, const std::string& input) {
  const auto checked = [](const Access& access) { return access.checked != 0; };
  const auto reads_input = [&](const Access& access) { return access.tensor == input; };
  const auto elements = static_cast<double>(element_count(producer.output().shape).largest());
  double reads = 0;
  for (const Stage& stage : consumer.stages) {
    const auto in_term = static_cast<double>(std::ranges::count_if(loads_of(stage.term), reads_input));
    if (in_term > 0 && std::ranges::any_of(producer.stages.front().loads(), checked)) return false;
    reads += point_count(stage.axes) * in_term * point_count(stage.reduce_axes);
    for (const Access& read : loads_of(stage.result)) {
      // A concatenation reads a part's padding where it takes another part.
      const bool repeats = std::ranges::any_of(
          stage.axes, [&](const Axis& axis) { return axis.extent != 1 && !read.mentions(axis.name); });
      if (reads_input(read))
        reads += read.checked != 0 && !repeats ? std::min(elements, point_count(stage.axes))
                                               : point_count(stage.axes);
    }
  }
  return reads <= elements;
}

/// The position of the view in `view * number` or `view / number`, if the node computes that.
std::optional<size_t> scaled_view_in(const Node& node) {
  const Value& element = node.computation.stages.front().result;
  if (!is_elementwise(node.computation) || (element.op() != ValueOp::Mul && element.op() != ValueOp::Div))
    return {};
  if (is_plain_load(element[0]) && element[1].op() == ValueOp::Constant) return 0;
  if (element.op() == ValueOp::Mul && is_plain_load(element[1]) && element[0].op() == ValueOp::Constant)
    return 1;
  return {};
}

/// Whether `term` reads `input` as a factor of a product, if at all.
bool has_as_factor_only(const Value& term, const std::string& input) {
  if (term.op() == ValueOp::Mul)
    return has_as_factor_only(term[0], input) && has_as_factor_only(term[1], input);
  const std::vector<Access> loads = loads_of(term);
  return term.op() == ValueOp::Load || std::ranges::find(loads, input, &Access::tensor) == loads.end();
}

/// Whether `input` serves only as a factor in the terms of sums, as the operands of a matrix product do.
bool is_factor_in_sums(const Computation& consumer, const std::string& input) {
  const auto reads_input = [&](const Value& value) {
    const std::vector<Access> loads = loads_of(value);
    return std::ranges::find(loads, input, &Access::tensor) != loads.end();
  };
  return std::ranges::all_of(consumer.stages, [&](const Stage& stage) {
    return !reads_input(stage.result) &&
           (stage.reducer == Reducer::Sum ? has_as_factor_only(stage.term, input) : !reads_input(stage.term));
  });
}

std::string input_name(const Node& node, size_t argument) {
  return node.computation.arguments()[argument].name;
}

std::vector<ValueId> without(std::vector<ValueId> inputs, size_t argument) {
  inputs.erase(inputs.begin() + static_cast<ptrdiff_t>(argument));
  return inputs;
}

/// A fused node takes the consumer's place, where all of its inputs are ready.
class Fuser {
 public:
  explicit Fuser(Graph& graph) : graph_(graph), readers_(graph.values.size()) {
    for (const Node& node : graph.nodes) count_reads(node, 1);
    for (const ValueId result : graph.results()) ++readers_[result];
  }

  // Views go first, so that none is left to make a producer's stores strided.
  void run() {
    for (Node& node : graph_.nodes) {
      replace(node, node);
      for (size_t a = 0; a < node.inputs.size(); ++a) hand_factor_back(node, a);
      while (try_each_input(node, &Fuser::inlined_view)) continue;
      producers_[node.output] = &node;
    }
    for (Node& node : graph_.nodes) {
      if (readers_[node.output] == 0) continue;
      while (try_each_input(node, &Fuser::inlined_view) || try_each_input(node, &Fuser::moved_in)) continue;
      try_each_input(node, &Fuser::as_epilogue);
    }
  }

 private:
  using Rule = std::optional<Node> (Fuser::*)(const Node& producer, const Node& consumer,
                                              size_t argument) const;

  void count_reads(const Node& node, int change) {
    for (const ValueId input : node.inputs) readers_[input] += change;
  }

  void replace(Node& node, Node fused) {
    if (is_elementwise(fused.computation)) merge_equal_inputs(fused);
    count_reads(fused, 1);
    count_reads(node, -1);
    node = std::move(fused);
  }

  /// Attention scales views of its queries and keys. The factor cannot move past the sum of their products,
  /// which might then overflow. It moves back into the node that computes what is viewed.
  void hand_factor_back(const Node& consumer, size_t argument) {
    if (!producers_.contains(consumer.inputs[argument])) return;
    Node& scaled = *producers_.at(consumer.inputs[argument]);
    const std::optional<size_t> view = scaled_view_in(scaled);
    if (!view || !is_floating(scaled.computation.output().type) ||
        !is_factor_in_sums(consumer.computation, input_name(consumer, argument)))
      return;
    const ValueId viewed = scaled.inputs.front();
    if (scaled.inputs.size() != 1 || !producers_.contains(viewed) || readers_[viewed] != 1) return;

    Value& element = scaled.computation.stages.front().result;
    Computation& source = producers_.at(viewed)->computation;
    source.stages.back().result =
        Value::make(element.op(), {stored_result(source, source.stages.back()), element[1 - *view]});
    element = Value(element[*view]);
    Caption& caption = producers_.at(viewed)->caption;
    caption = fused_caption(caption, {"", "", std::exchange(scaled.caption.nodes, {})}, false);
  }

  bool try_each_input(Node& node, Rule rule) {
    for (size_t a = 0; a < node.inputs.size(); ++a) {
      if (!producers_.contains(node.inputs[a])) continue;
      const Node& producer = *producers_.at(node.inputs[a]);
      std::optional<Node> fused = (this->*rule)(producer, node, a);
      if (!fused || expression_size(fused->computation) > kMaxFusedSize) continue;
      replace(node, std::move(*fused));
      if (readers_[producer.output] == 0) count_reads(producer, -1);
      return true;
    }
    return false;
  }

  static std::optional<Node> inlined(const Node& producer, const Node& consumer, size_t argument) {
    std::optional<Computation> joined =
        inline_producer(producer.computation, consumer.computation, input_name(consumer, argument));
    if (!joined) return {};

    Node fused = consumer;
    fused.computation = std::move(*joined);
    fused.inputs = without(consumer.inputs, argument);
    fused.inputs.insert(fused.inputs.begin() + static_cast<ptrdiff_t>(argument), producer.inputs.begin(),
                        producer.inputs.end());
    return fused;
  }

  /// Where several heads share their keys, a view repeats each key head, and head h reads h / 3. That is
  /// linear only once the reader counts its heads in groups.
  static std::optional<Node> inlined_in_groups(const Node& producer, const Node& consumer, size_t argument) {
    if (consumer.computation.stages.size() > 1 || !is_elementwise(producer.computation)) return {};
    const Stage& view = producer.computation.stages.front();
    for (const Axis& repeats : view.axes) {
      if (repeats.extent.varies() || repeats.extent == 1 || mentions(view.result, repeats)) continue;
      for (const Axis& axis : consumer.computation.stages.front().axes) {
        if (axis.extent == repeats.extent || axis.extent % repeats.extent != 0) continue;
        Node grouped = consumer;
        split_axis(grouped.computation.stages.front(), axis.name, repeats.extent);
        if (std::optional<Node> fused = inlined(producer, grouped, argument)) return fused;
      }
    }
    return {};
  }

  std::optional<Node> inlined_view(const Node& producer, const Node& consumer, size_t argument) const {
    // To store a scaled view of a cache would be to copy its past in each step.
    const bool scales_cache =
        scaled_view_in(producer) &&
        std::ranges::count(graph_.caches, producer.inputs.front(), &GrowingCache::memory) > 0;
    if (!is_view(producer.computation) && !scales_cache) return {};
    std::optional<Node> fused = inlined(producer, consumer, argument);
    if (!fused && varies(producer.computation.output().shape))
      fused = inlined_in_groups(producer, consumer, argument);
    // A view costs nothing, so the label does not speak of it.
    if (fused) fused->caption = fused_caption(consumer.caption, {"", "", producer.caption.nodes}, true);
    return fused;
  }

  std::optional<Node> moved_in(const Node& producer, const Node& consumer, size_t argument) const {
    if (readers_[producer.output] != 1 ||
        !is_read_once(producer.computation, consumer.computation, input_name(consumer, argument))) {
      return {};
    }
    std::optional<Node> fused = inlined(producer, consumer, argument);
    if (!fused) return {};
    fused->label = joined_label(producer, consumer);
    fused->caption = is_elementwise(consumer.computation)
                         ? fused_caption(producer.caption, consumer.caption, false)
                         : fused_caption(consumer.caption, producer.caption, true);
    return fused;
  }

  std::optional<Node> as_epilogue(const Node& producer, const Node& consumer, size_t argument) const {
    if (readers_[producer.output] != 1) return {};
    std::optional<Computation> joined =
        append_epilogue(producer.computation, consumer.computation, input_name(consumer, argument));
    if (!joined) return {};
    Node fused = producer;
    fused.prefers_channels_last &= joined->stages.back().target == producer.computation.stages.back().target;
    fused.computation = std::move(*joined);
    fused.label = joined_label(producer, consumer);
    fused.caption = fused_caption(producer.caption, consumer.caption, false);
    for (const ValueId input : without(consumer.inputs, argument)) fused.inputs.push_back(input);
    fused.output = consumer.output;
    return fused;
  }

  static std::string joined_label(const Node& producer, const Node& consumer) {
    constexpr size_t kMaxLabelLength = 40;
    const std::string label = producer.label + "_" + consumer.label;
    if (consumer.label == "bias" || producer.label == consumer.label) return producer.label;
    if (producer.label == "bias") return consumer.label;
    return label.size() <= kMaxLabelLength        ? label
           : is_elementwise(consumer.computation) ? producer.label
                                                  : consumer.label;
  }

  Graph& graph_;
  std::vector<int> readers_;  ///< For each value: the node inputs and the results that read it.
  std::map<ValueId, Node*> producers_;
};

}  // namespace

void fuse(Graph& graph) {
  Fuser(graph).run();
  remove_dead_nodes(graph);
}

}  // namespace runnel
