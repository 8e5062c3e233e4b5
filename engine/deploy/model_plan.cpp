#include "engine/deploy/model_plan.h"

#include "engine/backend/layout.h"
#include "engine/graph/memory_plan.h"

namespace runnel {
namespace {

class Planner {
 public:
  explicit Planner(const Graph& graph)
      : graph_(graph), memory_(plan_memory(graph)), tensors_(tensors_of(graph)) {
    plan_.space_bytes[PLAN_ARENA] = static_cast<size_t>(memory_.bytes);
  }

  /// `first_launch` is the row of the kernel's first one.
  void add_call(const Node& node, const LoopNest& nest, int first_launch) {
    std::set<std::string> used_in_runs;
    for (const Region& region : nest.compute) used_in_runs.merge(buffers_used(region.body));
    const int first_constant = row_after(plan_.constants);
    const int first_parameter = row_after(plan_.parameters);
    // Calls of one task on the same weights, as the steps of a recurrent layer are, share what the first of
    // them prepares.
    const auto [earlier, prepares] =
        prepared_.try_emplace({first_launch, prepared_from(node, nest)}, first_parameter);
    // Both start anew with each call.
    int64_t staged = 0;
    int64_t workspace = memory_.bytes;
    size_t position = 0;
    for (const Buffer& buffer : parameters_of(nest)) {
      const bool only_prepares = !used_in_runs.contains(buffer.name);
      const int64_t bytes = buffer.bytes().integer();
      plan_place& place = plan_.parameters.emplace_back();
      const plan_place& shared =
          plan_.parameters[earlier->second + row_after(plan_.parameters) - 1 - first_parameter];
      if (buffer.scope == Scope::Packed) {
        place = prepares ? take(PLAN_WEIGHTS, weights_, bytes) : shared;
      } else if (buffer.scope == Scope::Workspace) {
        place = only_prepares ? take(PLAN_STAGING, staged, bytes) : take(PLAN_ARENA, workspace, bytes);
      } else {
        const ValueId value = buffer.scope == Scope::Output ? node.output : node.inputs[position++];
        const bool is_staged = only_prepares && graph_.is_constant(value);
        place = !is_staged ? place_of(value) : prepares ? load(value, PLAN_STAGING, staged) : shared;
      }
    }
    const int first_run = first_launch + row_after(nest.prepare);
    plan_.calls.push_back({{first_constant, row_after(plan_.constants)},
                           {first_parameter, row_after(plan_.parameters)},
                           {prepares ? first_launch : first_run, first_run},
                           {first_run, first_run + row_after(nest.compute)}});
  }

  ModelPlan finish() {
    const int first = row_after(plan_.constants);
    for (const ValueId id : tensors_) plan_.tensors.push_back(place_of(id));
    for (const RangeCheck& check : graph_.checks)
      plan_.checks.push_back({place_of(check.value), static_cast<model_type>(graph_.values[check.value].type),
                              check.low, check.high, check.what.c_str()});
    plan_.calls.push_back({{first, row_after(plan_.constants)}, {}, {}, {}});
    return std::move(plan_);
  }

 private:
  template <class Rows>
  static int row_after(const Rows& rows) {
    return static_cast<int>(rows.size());
  }

  static std::vector<ValueId> prepared_from(const Node& node, const LoopNest& nest) {
    std::set<std::string> used;
    for (const Region& region : nest.prepare) used.merge(buffers_used(region.body));
    std::vector<ValueId> sources;
    for (size_t position = 0; const Buffer& buffer : parameters_of(nest)) {
      if (buffer.scope == Scope::Packed || buffer.scope == Scope::Workspace || buffer.scope == Scope::Output)
        continue;
      if (used.contains(buffer.name)) sources.push_back(node.inputs[position]);
      ++position;
    }
    return sources;
  }

  plan_place take(int space, int64_t& next, int64_t bytes) {
    const int64_t offset = std::exchange(next, next + aligned_size(bytes));
    plan_.space_bytes[space] = std::max<size_t>(plan_.space_bytes[space], next);
    return {space, static_cast<size_t>(offset), static_cast<size_t>(bytes), -1};
  }

  plan_place load(ValueId constant, int space, int64_t& next) {
    plan_.values.push_back(graph_.constant_of(constant).value());
    return plan_.constants.emplace_back(take(space, next, graph_.bytes_of(constant)));
  }

  /// A constant that is read in place is loaded by its first reader.
  plan_place place_of(ValueId value) {
    const ValueId storage = graph_.storage_of(value);
    if (graph_.is_constant(storage)) {
      if (!constants_.contains(storage)) constants_[storage] = load(storage, PLAN_WEIGHTS, weights_);
      return constants_.at(storage);
    }
    // Several inputs and outputs may be one memory. It belongs to the first of them.
    const auto owner =
        std::ranges::find(tensors_, storage, [&](ValueId tensor) { return graph_.storage_of(tensor); });
    return {PLAN_ARENA, static_cast<size_t>(memory_.offsets.at(storage)),
            static_cast<size_t>(graph_.bytes_of(value)),
            owner == tensors_.end() ? -1 : static_cast<int>(owner - tensors_.begin())};
  }

  const Graph& graph_;
  MemoryPlan memory_;
  std::vector<ValueId> tensors_;
  ModelPlan plan_;
  int64_t weights_ = 0;
  std::map<ValueId, plan_place> constants_;
  std::map<std::pair<int, std::vector<ValueId>>, int>
      prepared_;  ///< The first parameter of the call that prepares.
};

}  // namespace

std::vector<ValueId> tensors_of(const Graph& graph) {
  std::vector<ValueId> tensors = graph.inputs;
  tensors.insert(tensors.end(), graph.outputs.begin(), graph.outputs.end());
  return tensors;
}

ModelPlan plan_model(const Partition& partition, const std::vector<AppliedSchedule>& schedules) {
  std::vector<int> first_launches{0};
  for (const AppliedSchedule& schedule : schedules) {
    first_launches.push_back(first_launches.back() + static_cast<int>(schedule.nest.regions().size()));
  }
  Planner planner(partition.graph);
  for (size_t n = 0; n < partition.graph.nodes.size(); ++n) {
    const size_t task = partition.task_of_node[n];
    planner.add_call(partition.graph.nodes[n], schedules[task].nest, first_launches[task]);
  }
  return planner.finish();
}

}  // namespace runnel
