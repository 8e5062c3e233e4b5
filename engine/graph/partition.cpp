#include "engine/graph/partition.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "engine/graph/labels.h"
#include "engine/graph/memory_plan.h"
#include "engine/graph/offers.h"
#include "engine/graph/rounding.h"
#include "engine/schedule/structure.h"
#include "engine/support/statistics.h"
#include "engine/tensor/canonical.h"
#include "engine/tensor/serialize.h"

namespace runnel {
namespace {

double mean_over(const std::vector<SizeValues>& points,
                 const std::function<double(const SizeValues&)>& figure) {
  std::vector<double> figures(points.size());
  std::ranges::transform(points, figures.begin(), figure);
  return geometric_mean(figures);
}

/// The model's typical sizes at which the kernel has anything to do.
std::vector<SizeValues> sizes_to_time(const Computation& computation, const Graph& graph) {
  const NamedSizes sizes = computation.sizes();
  std::vector<SizeValues> points;
  for (const SizeValues& typical : graph.typical) {
    const SizeValues own = restricted(typical, sizes);
    if (std::ranges::count(points, own) == 0 && element_count(at_sizes(computation.output().shape, own)) > 0)
      points.push_back(own);
  }
  return points.empty() ? std::vector{largest_of(sizes)} : points;
}

std::string unique_name(const Node& node, const std::vector<Task>& tasks) {
  const std::string wanted = node.label + "_" + node.detail;
  std::string name = wanted;
  for (int number = 2; std::ranges::find(tasks, name, &Task::name) != tasks.end(); ++number) {
    name = fmt::format("{}_v{}", wanted, number);
  }
  return name;
}

/// Its `flop_count`, but a product with quantised weights counts as the product that it stands for, whatever
/// it takes to unpack them.
double useful_flops(Computation computation) {
  const auto is_quantised = [&](const Access& read) {
    const Tensor& tensor = computation.tensor(read.tensor);
    return tensor.role == Role::Constant && is_integer(tensor.type) && size_of(tensor.type) == 1;
  };
  for (Stage& stage : computation.stages) {
    if (has_reuse(stage) && stage.term.op() == ValueOp::Mul &&
        std::ranges::any_of(loads_of(stage.term), is_quantised))
      stage.term = Value(1) * 1;
  }
  return flop_count(computation);
}

}  // namespace

double Task::flops_at(const SizeValues& sizes) const {
  return has_range() ? useful_flops(at_sizes(computation, sizes)) : flops;
}

int64_t Task::bytes() const {
  Size total = computation.output().bytes();
  for (const Tensor& tensor : computation.arguments()) total += tensor.bytes();
  return std::llround(mean_over(
      timed_sizes, [&](const SizeValues& sizes) { return static_cast<double>(at_sizes(total, sizes)); }));
}

int64_t Task::constant_bytes() const {
  int64_t total = 0;
  for (const Tensor& tensor : computation.tensors)
    total += tensor.role == Role::Constant ? tensor.bytes().largest() : 0;
  return total;
}

void form_kernels(Graph& graph, const Target& target) {
  remove_dead_nodes(graph);
  keep_caches(graph);
  merge_twins(graph);
  caption_spelled_functions(graph);
  fuse(graph);
  widen_halves(graph, target);
  choose_layouts(graph);
}

Partition partition(Graph graph, const Target& target) {
  form_kernels(graph, target);
  assign_roundings(graph, target);
  round_products(graph, target);
  quantise_products(graph, target);
  stack_products(graph, target);
  grant_leeway(graph, target);
  join_chains(graph, target);
  return collect_tasks(std::move(graph), target);
}

Partition collect_tasks(Graph graph, const Target& target) {
  const bool cold = !target.can_cache(graph.constant_bytes(), plan_memory(graph).bytes);
  Partition result;
  for (Node& node : graph.nodes) {
    node.computation = canonicalize(node.computation);
    const std::string key = computation_key(node.computation);
    const auto index =
        static_cast<size_t>(std::ranges::find(result.tasks, key, &Task::key) - result.tasks.begin());
    if (index == result.tasks.size()) {
      const std::vector<SizeValues> points = sizes_to_time(node.computation, graph);
      const double flops = mean_over(
          points, [&](const SizeValues& sizes) { return useful_flops(at_sizes(node.computation, sizes)); });
      result.tasks.push_back(
          {unique_name(node, result.tasks), key, node.computation, 0, flops, cold, label_of(node), points});
    }
    ++result.tasks[index].count;
    result.task_of_node.push_back(index);
  }
  distinguish_labels(result.tasks);
  result.graph = std::move(graph);
  return result;
}

}  // namespace runnel
