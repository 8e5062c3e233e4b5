#include <algorithm>

#include "engine/graph/passes.h"
#include "engine/tensor/compose.h"

namespace runnel {
namespace {

/// An expression that is read twice is copied twice, so chains are capped.
constexpr size_t kLargestFusedExpression = 256;

size_t expression_size(const Computation& computation) {
  size_t size = 0;
  for (const Stage& stage : computation.stages) size += node_count(stage.term) + node_count(stage.result);
  return size;
}

bool is_plain_load(const Value& value) { return value.op() == ValueOp::Load && value.access().checked == 0; }

/// Whether inlining `producer` computes no element twice, and brings no bounds check into a reduction.
bool is_read_once(const Computation& producer, const Computation& consumer, const std::string& input) {
  const auto checked = [](const Access& access) { return access.checked != 0; };
  const auto reads_input = [&](const Access& access) { return access.tensor == input; };
  double reads = 0;
  for (const Stage& stage : consumer.stages) {
    const auto in_term = static_cast<double>(std::ranges::count_if(loads_of(stage.term), reads_input));
    if (in_term > 0 && std::ranges::any_of(producer.stages.front().loads(), checked)) return false;
    const auto in_result = static_cast<double>(std::ranges::count_if(loads_of(stage.result), reads_input));
    reads += point_count(stage.axes) * (in_term * point_count(stage.reduce_axes) + in_result);
  }
  return reads <= static_cast<double>(element_count(producer.output().shape));
}

/// Whether the reductions' terms are no larger than before, so that a scaled view came for free.
bool terms_stay_as_cheap(const Computation& before, const Computation& after, const std::string& input) {
  for (size_t s = 0; s < before.stages.size(); ++s) {
    const std::vector<Access> loads = loads_of(before.stages[s].result);
    if (std::ranges::find(loads, input, &Access::tensor) != loads.end() ||
        node_count(after.stages[s].term) > node_count(before.stages[s].term)) {
      return false;
    }
  }
  return true;
}

/// An elementwise node that takes one value twice takes it once.
void merge_equal_inputs(Node& node) {
  for (size_t later = node.inputs.size(); is_elementwise(node.computation) && later-- > 1;) {
    const std::vector<Tensor> arguments = node.computation.arguments();
    const auto first =
        static_cast<size_t>(std::ranges::find(node.inputs, node.inputs[later]) - node.inputs.begin());
    const Tensor& twin = arguments[later];
    if (first == later || twin.role == Role::Constant || twin.shape != arguments[first].shape) continue;
    map_accesses(node.computation.stages.front(), [&](Access access) {
      if (access.tensor == twin.name) access.tensor = arguments[first].name;
      return access;
    });
    std::erase_if(node.computation.tensors, [&](const Tensor& tensor) { return tensor.name == twin.name; });
    node.inputs.erase(node.inputs.begin() + static_cast<ptrdiff_t>(later));
  }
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
    merge_equal_inputs(fused);
    count_reads(fused, 1);
    count_reads(node, -1);
    node = std::move(fused);
  }

  bool try_each_input(Node& node, Rule rule) {
    for (size_t a = 0; a < node.inputs.size(); ++a) {
      if (!producers_.contains(node.inputs[a])) continue;
      const Node& producer = *producers_.at(node.inputs[a]);
      std::optional<Node> fused = (this->*rule)(producer, node, a);
      if (!fused || expression_size(fused->computation) > kLargestFusedExpression) continue;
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
    for (Stage& stage : joined->stages) hoist_factors(stage);
    Node fused = consumer;
    fused.computation = std::move(*joined);
    fused.inputs = without(consumer.inputs, argument);
    fused.inputs.insert(fused.inputs.begin() + static_cast<ptrdiff_t>(argument), producer.inputs.begin(),
                        producer.inputs.end());
    return fused;
  }

  std::optional<Node> inlined_view(const Node& producer, const Node& consumer, size_t argument) const {
    const Value& element = producer.computation.stages.front().result;
    if (is_plain_load(element)) return inlined(producer, consumer, argument);
    if (node_count(element) != 3 || !std::ranges::any_of(element.operands(), is_plain_load)) return {};
    std::optional<Node> fused = inlined(producer, consumer, argument);
    return fused && terms_stay_as_cheap(consumer.computation, fused->computation,
                                        input_name(consumer, argument))
               ? fused
               : std::nullopt;
  }

  std::optional<Node> moved_in(const Node& producer, const Node& consumer, size_t argument) const {
    if (readers_[producer.output] != 1 ||
        !is_read_once(producer.computation, consumer.computation, input_name(consumer, argument))) {
      return {};
    }
    std::optional<Node> fused = inlined(producer, consumer, argument);
    if (fused) fused->label = joined_label(producer, consumer);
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
    for (const ValueId input : without(consumer.inputs, argument)) fused.inputs.push_back(input);
    fused.output = consumer.output;
    return fused;
  }

  static std::string joined_label(const Node& producer, const Node& consumer) {
    constexpr size_t kLongestLabel = 40;
    const std::string label = producer.label + "_" + consumer.label;
    if (consumer.label == "bias" || producer.label == consumer.label) return producer.label;
    if (producer.label == "bias") return consumer.label;
    return label.size() <= kLongestLabel          ? label
           : is_elementwise(consumer.computation) ? producer.label
                                                  : consumer.label;
  }

  Graph& graph_;
  std::vector<int> readers_;  ///< For each value: the node inputs and the results that read it.
  std::map<ValueId, const Node*> producers_;
};

}  // namespace

void fuse(Graph& graph) {
  Fuser(graph).run();
  remove_dead_nodes(graph);
}

}  // namespace runnel
