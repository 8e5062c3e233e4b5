#include "engine/graph/partition.h"

#include <fmt/format.h>

#include <algorithm>

#include "engine/graph/memory_plan.h"
#include "engine/schedule/structure.h"
#include "engine/tensor/canonical.h"
#include "engine/tensor/serialize.h"

namespace runnel {
namespace {

/// A product with quantised weights counts as the product that it stands for, whatever it takes to unpack
/// them.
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

std::string unique_name(const Node& node, const std::vector<Task>& tasks) {
  const std::string wanted = node.label + "_" + node.detail;
  std::string name = wanted;
  for (int number = 2; std::ranges::find(tasks, name, &Task::name) != tasks.end(); ++number) {
    name = fmt::format("{}_v{}", wanted, number);
  }
  return name;
}

}  // namespace

int64_t Task::bytes() const {
  int64_t total = computation.output().bytes();
  for (const Tensor& tensor : computation.arguments()) total += tensor.bytes();
  return total;
}

int64_t Task::constant_bytes() const {
  int64_t total = 0;
  for (const Tensor& tensor : computation.tensors)
    total += tensor.role == Role::Constant ? tensor.bytes() : 0;
  return total;
}

Partition partition(Graph graph, const Target& target) {
  remove_dead_nodes(graph);
  if (graph.revision > 1) merge_twins(graph);
  fuse(graph);
  widen_halves(graph, target);
  choose_layouts(graph);
  round_products(graph, target);
  const bool cold = !target.can_cache(graph.constant_bytes(), plan_memory(graph).bytes);
  Partition result;
  for (Node& node : graph.nodes) {
    node.computation = canonicalize(node.computation);
    const std::string key = computation_key(node.computation);
    const auto index =
        static_cast<size_t>(std::ranges::find(result.tasks, key, &Task::key) - result.tasks.begin());
    if (index == result.tasks.size()) {
      result.tasks.push_back({unique_name(node, result.tasks), key, node.computation, 0,
                              useful_flops(node.computation), cold, node.caption.label});
    }
    ++result.tasks[index].count;
    result.task_of_node.push_back(index);
  }
  result.graph = std::move(graph);
  return result;
}

}  // namespace runnel
