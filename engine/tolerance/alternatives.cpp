#include "engine/tolerance/alternatives.h"

#include <ranges>

#include "engine/graph/labels.h"
#include "engine/schedule/scaled_form.h"
#include "engine/schedule/structure.h"
#include "engine/search/prior_optimum.h"
#include "engine/support/parallel.h"
#include "engine/tensor/canonical.h"
#include "engine/tensor/serialize.h"

namespace runnel {
namespace {

/// A method is not even timed if its products alone are predicted to take this many times as long as those of
/// a more exact one.
constexpr double kHopeless = 1.2;

struct Untuned {
  LoopNest nest;
  double ms = 0;
};

/// By the tasks' keys. A task that may take 16-bit integers does so in its first sketch, and only that shows
/// their error.
std::map<std::string, Untuned> untuned_kernels(const std::vector<Task>& tasks, const Target& target) {
  std::map<std::string, Untuned> kernels;
  for (const Task& task : tasks) kernels[task.key];
  for_each_on_all_cores(tasks.size(), [&](size_t at) {
    const Task& task = tasks[at];
    std::vector<Sketch> sketches = generate_sketches(task.computation, target);
    if (std::ranges::count(task.computation.tensors, Leeway::Round, &Tensor::leeway) > 0) sketches.resize(1);
    const SearchSpace space = SearchSpace(task.computation, std::move(sketches), target, task.cold_constants)
                                  .judged_at(task.timed_sizes);
    const auto [schedule, ms] = prior_pick(space);
    kernels.at(task.key) = {space.concrete_nest(schedule), ms};
  });
  return kernels;
}

ValueId input_of(const Graph& graph, const Node& product) {
  return *std::ranges::find_if_not(product.inputs, [&](ValueId input) { return graph.is_constant(input); });
}

/// Makes an output of each product's result that no output with floats depends on.
void watch_all_products(Graph& graph, const std::map<ValueId, std::string>& products) {
  std::set<ValueId> watched;
  for (const ValueId output : graph.outputs) {
    const GrowingCache* cache = graph.cache_of(output);
    if (is_floating(graph.values[output].type))
      watched.insert(cache != nullptr ? cache->added : graph.storage_of(output));
  }
  for (const Node& node : std::views::reverse(graph.nodes)) {
    const GraphValue result = graph.values[node.output];
    if (products.contains(node.output) && is_floating(result.type) && watched.insert(node.output).second)
      graph.outputs.push_back(
          graph.add_value({products.at(node.output), result.shape, result.type, {}, node.output}));
    if (watched.contains(node.output)) watched.insert(node.inputs.begin(), node.inputs.end());
  }
}

/// Attention is one kernel, so its products are one layer.
struct Attention {
  std::vector<std::string> products;
  std::vector<Node> rounded{};  ///< The kernel under each precision.
};

/// Joins the graph's attention, and gives those kernels by their results.
std::map<ValueId, Attention> with_joined_attention(Graph& graph,
                                                   const std::map<ValueId, std::string>& products,
                                                   const Target& target) {
  Graph apart = graph;
  join_attention(graph, target);
  std::map<ValueId, Attention> kernels;
  std::set<ValueId> members;
  for (const Node& node : graph.nodes) {
    if (node.computation.stages.size() == 1 || !is_attention(node.computation)) continue;
    std::set<ValueId> inside{node.output};
    for (const Node& member : std::views::reverse(apart.nodes)) {
      if (!inside.contains(member.output) || std::ranges::count(node.inputs, member.output) > 0) continue;
      inside.insert(member.inputs.begin(), member.inputs.end());
      members.insert(member.output);
      if (!products.contains(member.output)) continue;
      std::vector<std::string>& names = kernels[node.output].products;
      names.insert(names.begin(), products.at(member.output));
    }
    // As results, its inputs keep the types in which the exact kernel reads them.
    std::ranges::copy(node.inputs, std::back_inserter(apart.outputs));
  }
  for (const Rounding& row : roundings()) {
    if (kernels.empty() || row.form || !row.serves(target) || takes_integers(row.precision, target)) continue;
    Graph rounded = apart;
    for (Node& node : rounded.nodes)
      node.rounding = members.contains(node.output) && products.contains(node.output) ? &row : nullptr;
    round_products(rounded, target);
    join_attention(rounded, target);
    for (const Node& node : rounded.nodes) {
      if (kernels.contains(node.output) && is_attention(node.computation) &&
          node.computation.stages.size() > 1)
        kernels.at(node.output).rounded.push_back(node);
    }
  }
  return kernels;
}

/// A spare node is of no use if its method does not apply to the product.
void drop_unchanged_spares(Graph& graph) {
  const auto key_of = [](const Node& node) { return computation_key(canonicalize(node.computation)); };
  std::map<ValueId, const Node*> exact;
  for (const Node& node : graph.nodes) {
    if (!node.spare_for) exact[node.output] = &node;
  }
  std::vector<Node> kept;
  for (const Node& node : graph.nodes) {
    const bool is_rounded =
        node.rounding != nullptr && (node.rounding->form || key_of(node) != key_of(*exact.at(node.output)));
    if (!node.spare_for || is_rounded) kept.push_back(node);
  }
  graph.nodes = std::move(kept);
}

}  // namespace

Alternatives::Alternatives(Graph graph, const Target& target, const Target& judge) {
  form_kernels(graph, target);
  add_spares(graph, target, judge);
  round_products(graph, target);
  quantise_products(graph, target);
  grant_leeway(graph, target);
  drop_unchanged_spares(graph);
  find_variants(std::move(graph), target);
  std::map<std::string, Untuned> kernels = untuned_kernels(partition_.tasks, target);
  for (const auto& [key, kernel] : kernels) predicted_ms_[key] = kernel.ms;
  find_variants(without_hopeless_variants(), target);
  if (judge.description() != target.description()) kernels = untuned_kernels(partition_.tasks, judge);
  std::vector<AppliedSchedule> schedules;
  schedules.reserve(partition_.tasks.size());
  for (const Task& task : partition_.tasks) schedules.push_back({kernels.at(task.key).nest, {}});
  model_.emplace(partition_, schedules, judge);
}

// A spare writes the same value as its product, right before that.
void Alternatives::add_spares(Graph& graph, const Target& target, const Target& judge) {
  std::map<ValueId, std::string> products;
  for (const auto& [position, name] : float_products(graph)) {
    const ValueId result = graph.nodes[position].output;
    if (is_floating(graph.values[result].type)) products[result] = name;
  }
  watch_all_products(graph, products);
  const std::map<ValueId, Attention> attention = with_joined_attention(graph, products, target);
  std::map<ValueId, size_t> layer_of_input;
  for (Node& node : std::exchange(graph.nodes, {})) {
    std::vector<Node> spares;
    if (attention.contains(node.output)) {
      layer_of_result_[node.output] = layers_.size();
      layers_.push_back({attention.at(node.output).products, label_of(node)});
      spares = attention.at(node.output).rounded;
    } else if (products.contains(node.output)) {
      const auto [layer, is_new] = layer_of_input.try_emplace(input_of(graph, node), layers_.size());
      if (is_new) layers_.push_back({{}, label_of(node)});
      layers_[layer->second].products.push_back(products.at(node.output));
      layer_of_result_[node.output] = layer->second;
      for (const Rounding& row : roundings()) {
        const bool is_judged =
            !takes_integers(row.precision, target) || method_for(Leeway::Round, judge) != nullptr;
        if (row.serves(target) && is_judged) spares.emplace_back(node).rounding = &row;
      }
    }
    for (const Node& spare : spares)
      graph.nodes.emplace_back(spare).spare_for = layer_of_result_.at(node.output);
    graph.nodes.push_back(std::move(node));
  }
}

void Alternatives::find_variants(Graph graph, const Target& target) {
  partition_ = collect_tasks(std::move(graph), target);
  std::vector<std::map<const Rounding*, std::vector<size_t>>> found(layers_.size());
  for (size_t n = 0; const Node& node : partition_.graph.nodes) {
    if (node.spare_for || layer_of_result_.contains(node.output))
      found[node.spare_for ? *node.spare_for : layer_of_result_.at(node.output)][node.rounding].push_back(n);
    ++n;
  }
  for (size_t l = 0; l < layers_.size(); ++l) {
    Layer& layer = layers_[l] = {layers_[l].products, layers_[l].label};
    const std::vector<size_t> exact = found[l].at(nullptr);
    for (auto& [rounding, nodes] : found[l]) {
      // A product to which the method does not apply stays exact.
      for (const size_t product : exact) {
        const auto output_of = [&](size_t node) { return partition_.graph.nodes[node].output; };
        if (std::ranges::count(nodes, output_of(product), output_of) == 0) nodes.push_back(product);
      }
      layer.start = std::min(layer.start, std::ranges::min(nodes));
      layer.variants.push_back({rounding, nodes});
    }
  }
}

Graph Alternatives::without_hopeless_variants() const {
  std::set<size_t> hopeless;
  for (const Layer& layer : layers_) {
    double fastest_ms = HUGE_VAL;
    for (const Variant& variant : layer.variants) {
      double ms = 0;
      for (const size_t node : variant.nodes)
        ms += layer_of_result_.contains(graph().nodes[node].output) ? predicted_ms(node) : 0;
      if (ms > kHopeless * fastest_ms) hopeless.insert(variant.nodes.begin(), variant.nodes.end());
      fastest_ms = std::min(fastest_ms, ms);
    }
  }
  Graph pruned = graph();
  pruned.nodes.clear();
  for (size_t n = 0; const Node& node : graph().nodes) {
    if (!hopeless.contains(n++) || !node.spare_for) pruned.nodes.push_back(node);
  }
  return pruned;
}

std::vector<size_t> Alternatives::nodes_of(const Mix& mix) const {
  std::vector<size_t> nodes;
  for (size_t n = 0; const Node& node : graph().nodes) {
    if (!node.spare_for && !layer_of_result_.contains(node.output)) nodes.push_back(n);
    ++n;
  }
  for (size_t l = 0; l < layers_.size(); ++l)
    std::ranges::copy(layers_[l].variants[mix[l]].nodes, std::back_inserter(nodes));
  std::ranges::sort(nodes);
  return nodes;
}

}  // namespace runnel
