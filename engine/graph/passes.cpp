#include <algorithm>
#include <numeric>
#include <ranges>

#include "engine/formula/rewrite.h"
#include "engine/graph/partition.h"
#include "engine/schedule/structure.h"
#include "engine/tensor/canonical.h"
#include "engine/tensor/serialize.h"

namespace runnel {
namespace {

void store_channels_last(Computation& computation, const std::string& tensor) {
  std::vector<size_t> order(computation.tensor(tensor).shape.size());
  std::iota(order.begin(), order.end(), 0);
  std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  permute_tensor(computation, tensor, order);
}

/// Whether the result has a position of `image` where that has its channels, as a sequence of tokens does.
/// Its own order then has the channels last already.
bool turns_image(const Computation& computation, const std::string& image) {
  const Stage& last = computation.stages.back();
  if (last.target.indices.size() < 3) return false;
  const auto is_second = [&](const Formula& index) {
    return std::ranges::any_of(last.axes, [&](const Axis& axis) {
      return mentions(index, axis.name) && mentions(last.target.indices[1], axis.name);
    });
  };
  return std::ranges::any_of(last.loads(), [&](const Access& read) {
    return read.tensor == image && !is_second(read.indices[1]) &&
           std::ranges::any_of(std::span(read.indices).subspan(2), is_second);
  });
}

/// The way back: the result takes its channels from the last dimension of `tokens`, outside any sum.
bool makes_image(const Computation& computation, const Tensor& tokens) {
  const Stage& stage = computation.stages.back();
  const std::vector<Formula>& written = stage.target.indices;
  return tokens.role != Role::Constant && written.size() >= 3 &&
         std::ranges::any_of(loads_of(stage.result), [&](const Access& read) {
           return read.tensor == tokens.name && read.indices.size() == written.size() &&
                  read.indices.back() == written[1] && !written[1].is_constant();
         });
}

/// The values whose order in memory something relies on.
std::set<ValueId> pinned_values(const Graph& graph) {
  const std::vector<ValueId> results = graph.results();
  std::set<ValueId> pinned(results.begin(), results.end());
  for (const Node& node : graph.nodes) {
    const std::vector<Tensor> arguments = node.computation.arguments();
    for (size_t a = 0; a < arguments.size(); ++a) {
      if (arguments[a].shape != graph.values[node.inputs[a]].shape) pinned.insert(node.inputs[a]);
    }
    if (node.computation.output().shape != graph.values[node.output].shape) pinned.insert(node.output);
  }
  return pinned;
}

}  // namespace

void remove_dead_nodes(Graph& graph) {
  const std::vector<ValueId> results = graph.results();
  std::set<ValueId> needed(results.begin(), results.end());
  for (const Node& node : std::views::reverse(graph.nodes)) {
    if (needed.contains(node.output)) needed.insert(node.inputs.begin(), node.inputs.end());
  }
  std::erase_if(graph.nodes, [&](const Node& node) { return !needed.contains(node.output); });
}

void merge_equal_inputs(Node& node) {
  for (size_t later = node.inputs.size(); later-- > 1;) {
    const std::vector<Tensor> arguments = node.computation.arguments();
    const auto first =
        static_cast<size_t>(std::ranges::find(node.inputs, node.inputs[later]) - node.inputs.begin());
    const Tensor& twin = arguments[later];
    if (first == later || twin.role == Role::Constant || twin.shape != arguments[first].shape) continue;
    // The two factors of a product are staged apart.
    if (std::ranges::any_of(node.computation.stages, has_reuse)) continue;
    for (Stage& stage : node.computation.stages) {
      map_accesses(stage, [&](Access access) {
        if (access.tensor == twin.name) access.tensor = arguments[first].name;
        return access;
      });
    }
    std::erase_if(node.computation.tensors, [&](const Tensor& tensor) { return tensor.name == twin.name; });
    node.inputs.erase(node.inputs.begin() + static_cast<ptrdiff_t>(later));
  }
}

void merge_twins(Graph& graph) {
  const std::vector<ValueId> results = graph.results();
  std::map<std::vector<ValueId>, std::vector<const Node*>> readers;
  std::map<ValueId, ValueId> replaced;
  for (Node& node : graph.nodes) {
    for (ValueId& input : node.inputs) input = replaced.contains(input) ? replaced.at(input) : input;
    std::vector<const Node*>& earlier = readers[node.inputs];
    const auto twin = std::ranges::find_if(earlier, [&](const Node* other) {
      return other->label == node.label && other->rounding == node.rounding &&
             other->spare_for == node.spare_for &&
             computation_key(other->computation) == computation_key(node.computation);
    });
    if (twin == earlier.end())
      earlier.push_back(&node);
    else if (std::ranges::count(results, node.output) == 0)
      replaced[node.output] = (*twin)->output;
  }
  remove_dead_nodes(graph);
}

void choose_layouts(Graph& graph) {
  const std::set<ValueId> pinned = pinned_values(graph);
  std::set<ValueId> channels_last;
  for (Node& node : graph.nodes) {
    const size_t rank = graph.values[node.output].shape.size();
    bool wanted = node.prefers_channels_last;
    const std::vector<Tensor> arguments = node.computation.arguments();
    for (size_t a = 0; a < arguments.size(); ++a) {
      if (!channels_last.contains(node.inputs[a])) {
        wanted |= makes_image(node.computation, arguments[a]);
        continue;
      }
      wanted |= arguments[a].shape.size() == rank && !turns_image(node.computation, arguments[a].name);
      store_channels_last(node.computation, arguments[a].name);
    }
    if (!wanted || rank < 3 || pinned.contains(node.output)) continue;
    store_channels_last(node.computation, node.computation.output().name);
    channels_last.insert(node.output);
  }
}

}  // namespace runnel
