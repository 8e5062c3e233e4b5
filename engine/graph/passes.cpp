#include "engine/graph/passes.h"

#include <algorithm>
#include <numeric>

#include "engine/tensor/canonical.h"
#include "engine/tensor/epilogue.h"

namespace runnel {
namespace {

/// An epilogue that reads its input twice doubles the producer's expression, so chains are capped.
constexpr size_t kLargestFusedExpression = 256;

/// For each value that owns memory: how many node inputs and graph outputs read it.
std::vector<int> reader_counts(const Graph& graph) {
  std::vector<int> counts(graph.values.size());
  for (const Node& node : graph.nodes) {
    for (const ValueId input : node.inputs) ++counts[graph.storage_of(input)];
  }
  for (const ValueId output : graph.outputs) ++counts[graph.storage_of(output)];
  return counts;
}

size_t expression_size(const Computation& computation) {
  size_t size = 0;
  for_each_node(computation.stages.back().result, [&](const Value&) { ++size; });
  return size;
}

/// The fused node takes the consumer's place, where all of its inputs are ready.
bool absorb(Node& consumer, size_t argument, const Node& producer) {
  const std::string input = consumer.computation.arguments()[argument].name;
  if (!is_epilogue_of(consumer.computation, input)) return false;
  Node fused = producer;
  fused.computation = append_epilogue(producer.computation, consumer.computation, input);
  if (expression_size(fused.computation) > kLargestFusedExpression) return false;
  if (consumer.label != "bias") fused.label += "_" + consumer.label;
  for (size_t a = 0; a < consumer.inputs.size(); ++a) {
    if (a != argument) fused.inputs.push_back(consumer.inputs[a]);
  }
  fused.output = consumer.output;
  consumer = std::move(fused);
  return true;
}

void store_channels_last(Computation& computation, const std::string& tensor) {
  std::vector<size_t> order(computation.tensor(tensor).shape.size());
  std::iota(order.begin(), order.end(), 0);
  std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  permute_tensor(computation, tensor, order);
}

}  // namespace

void remove_dead_nodes(Graph& graph) {
  std::set<ValueId> needed;
  for (const ValueId output : graph.outputs) needed.insert(graph.storage_of(output));
  for (size_t n = graph.nodes.size(); n-- > 0;) {
    if (!needed.contains(graph.nodes[n].output)) continue;
    for (const ValueId input : graph.nodes[n].inputs) needed.insert(graph.storage_of(input));
  }
  std::erase_if(graph.nodes, [&](const Node& node) { return !needed.contains(node.output); });
}

void fuse_epilogues(Graph& graph) {
  const std::vector<int> readers = reader_counts(graph);
  std::map<ValueId, size_t> producers;
  for (size_t n = 0; n < graph.nodes.size(); ++n) {
    Node& node = graph.nodes[n];
    for (size_t a = 0; a < node.inputs.size(); ++a) {
      const auto producer = producers.find(node.inputs[a]);
      if (producer != producers.end() && readers[node.inputs[a]] == 1 &&
          absorb(node, a, graph.nodes[producer->second])) {
        break;
      }
    }
    producers[node.output] = n;
  }
  remove_dead_nodes(graph);
}

void choose_layouts(Graph& graph) {
  std::set<ValueId> pinned(graph.outputs.begin(), graph.outputs.end());
  for (const GraphValue& value : graph.values) {
    if (value.alias_of) pinned.insert(*value.alias_of);
  }
  std::set<ValueId> channels_last;
  for (Node& node : graph.nodes) {
    const size_t rank = graph.values[node.output].shape.size();
    bool wanted = node.prefers_channels_last;
    const std::vector<Tensor> arguments = node.computation.arguments();
    for (size_t a = 0; a < arguments.size(); ++a) {
      if (!channels_last.contains(node.inputs[a])) continue;
      store_channels_last(node.computation, arguments[a].name);
      wanted |= arguments[a].shape == graph.values[node.output].shape;
    }
    if (!wanted || rank < 3 || pinned.contains(node.output)) continue;
    store_channels_last(node.computation, node.computation.output().name);
    channels_last.insert(node.output);
  }
}

}  // namespace runnel
