// A decoder joins each layer's past keys and values with the new ones, and gives the result back for the next
// step. Stored with the growing dimension first, the past is simply the start of that result. So a run writes
// only the new rows, and its kernels read the whole through a view.

#include <algorithm>

#include "engine/graph/edge.h"
#include "engine/graph/partition.h"
#include "engine/tensor/operators.h"

namespace runnel {
namespace {

/// A kernel may store the new rows as vectors of this many bytes.
constexpr int64_t kRowAlignment = 16;

/// The cache that a node would fill, without its memory.
std::optional<GrowingCache> cache_for(const Graph& graph, const Node& node) {
  if (!node.joined_dimension || node.inputs.size() != 2) return {};
  const ValueId past = node.inputs.front();
  const auto is_result = [&](ValueId output) { return graph.storage_of(output) == node.output; };
  const auto reads_past = [&](const Node& other) { return std::ranges::count(other.inputs, past) > 0; };
  const std::vector<ValueId> results = graph.results();
  if (std::ranges::count(graph.inputs, past) == 0 || node.inputs.back() == past ||
      std::ranges::count_if(graph.nodes, reads_past) > 1 || std::ranges::count(results, past) > 0 ||
      std::ranges::count(results, node.output) != 1 || std::ranges::none_of(graph.outputs, is_result))
    return {};
  const GrowingCache cache{past, *std::ranges::find_if(graph.outputs, is_result), *node.joined_dimension};
  Shape row = graph.values[past].shape;
  if (row != node.computation.arguments().front().shape || !row[cache.dimension].varies() ||
      graph.values[cache.output].shape != node.computation.output().shape)
    return {};
  row[cache.dimension] = size_of(graph.values[past].type);
  return element_count(row) % kRowAlignment == 0 ? std::optional(cache) : std::nullopt;
}

/// Adds the nodes that take the place of `join`.
void grow_in_place(Graph& graph, const Node& join, GrowingCache cache) {
  const auto rows_first = [&]<class Item>(std::vector<Item> items) {
    const auto rows = items.begin() + static_cast<ptrdiff_t>(cache.dimension);
    std::rotate(items.begin(), rows, rows + 1);
    return items;
  };
  const Edge fresh = reshape({&graph, join.inputs.back()}, join.computation.arguments().back().shape);
  const auto element = [&](Indices at) {
    std::rotate(at.begin(), at.begin() + 1, at.begin() + static_cast<ptrdiff_t>(cache.dimension) + 1);
    return load("x", at);
  };
  const Computation append = operators::tabulate(rows_first(fresh.shape()), {{"x", fresh.shape()}}, element);
  cache.added = add_unfolded_node("append", append, {fresh}, fresh.type()).id;
  graph.nodes.back().caption.nodes = join.caption.nodes;
  graph.nodes.back().caption.module = join.caption.module;

  const Shape shape = join.computation.output().shape;
  cache.memory = graph.add_value({"cache", rows_first(shape), fresh.type()});
  tabulate("transpose", shape, {{&graph, cache.memory}},
           [&](const Indices& at) { return load("x", rows_first(at)); });
  graph.nodes.back().output = join.output;
  graph.caches.push_back(cache);
}

}  // namespace

void keep_caches(Graph& graph) {
  std::vector<std::optional<GrowingCache>> caches;
  caches.reserve(graph.nodes.size());
  for (const Node& node : graph.nodes) caches.push_back(cache_for(graph, node));
  for (size_t n = 0; Node & node : std::exchange(graph.nodes, {})) {
    if (const std::optional<GrowingCache>& cache = caches[n++]) {
      grow_in_place(graph, node, *cache);
    } else {
      graph.nodes.push_back(std::move(node));
    }
  }
}

}  // namespace runnel
