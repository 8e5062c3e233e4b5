#include "engine/graph/partition.h"

#include <fmt/format.h>

#include <algorithm>

#include "engine/graph/memory_plan.h"
#include "engine/tensor/canonical.h"
#include "engine/tensor/serialize.h"

namespace runnel {
namespace {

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
  int64_t elements = element_count(computation.output().shape);
  for (const Tensor& tensor : computation.arguments()) elements += element_count(tensor.shape);
  return elements * int64_t{sizeof(float)};
}

int64_t Task::constant_bytes() const {
  int64_t elements = 0;
  for (const Tensor& tensor : computation.tensors) {
    if (tensor.role == Role::Constant) elements += element_count(tensor.shape);
  }
  return elements * int64_t{sizeof(float)};
}

Partition partition(Graph graph, const Target& target) {
  remove_dead_nodes(graph);
  fuse(graph);
  choose_layouts(graph);
  const bool cold = !target.can_cache(graph.constant_bytes(), plan_memory(graph).bytes);
  Partition result;
  for (Node& node : graph.nodes) {
    node.computation = canonicalize(node.computation);
    const std::string key = computation_key(node.computation);
    const auto index =
        static_cast<size_t>(std::ranges::find(result.tasks, key, &Task::key) - result.tasks.begin());
    if (index == result.tasks.size()) {
      result.tasks.push_back({unique_name(node, result.tasks), key, node.computation, 0,
                              flop_count(node.computation), cold, node.caption.label});
    }
    ++result.tasks[index].count;
    result.task_of_node.push_back(index);
  }
  result.graph = std::move(graph);
  return result;
}

}  // namespace runnel
