#include "sessions/model_plan.h"

#include <algorithm>
#include <utility>

#include "engine/codegen/layout.h"
#include "engine/graph/memory_plan.h"

namespace runnel {
namespace {

using Region = ModelPlan::Region;

class Planner {
 public:
  explicit Planner(const Graph& graph) : graph_(graph), memory_(plan_memory(graph)) {
    plan_.elements[ModelPlan::kArena] = memory_.elements;
  }

  void add_call(const Node& node, size_t task, const KernelImage& image,
                const std::vector<bool>& read_in_runs) {
    ModelPlan::Call call{task, {}, {}};
    int64_t staged = 0;
    for (size_t a = 0; a < node.inputs.size(); ++a) {
      const std::optional<Constant>& constant = graph_.constant_of(node.inputs[a]);
      const bool only_packed = constant && !read_in_runs[a];
      call.parameters.push_back(only_packed ? take(ModelPlan::kStaging, staged, constant->size())
                                            : region_of(node.inputs[a], call.uploads));
      if (only_packed) call.uploads.push_back({*constant, call.parameters.back()});
    }
    call.parameters.push_back(region_of(node.output, call.uploads));
    int64_t workspace = memory_.elements;
    for (const KernelImage::Extra& extra : image.extras) {
      const ModelPlan::Space space = extra.packed                           ? ModelPlan::kWeights
                                     : read_in_runs[call.parameters.size()] ? ModelPlan::kArena
                                                                            : ModelPlan::kStaging;
      call.parameters.push_back(take(space,
                                     extra.packed                 ? weights_
                                     : space == ModelPlan::kArena ? workspace
                                                                  : staged,
                                     extra.elements));
    }
    plan_.calls.push_back(std::move(call));
  }

  ModelPlan finish() {
    for (const ValueId input : graph_.inputs) plan_.inputs.push_back(region_of(input, plan_.result_uploads));
    for (const ValueId output : graph_.outputs) {
      plan_.outputs.push_back(region_of(output, plan_.result_uploads));
    }
    for (const RangeCheck& check : graph_.checks) {
      plan_.checks.push_back(region_of(check.value, plan_.result_uploads));
    }
    return std::move(plan_);
  }

 private:
  Region take(ModelPlan::Space space, int64_t& next, int64_t elements) {
    const Region region{space, std::exchange(next, next + aligned_size(elements)), elements};
    plan_.elements[space] = std::max(plan_.elements[space], next);
    return region;
  }

  /// A constant that is read in place is uploaded by its first reader.
  Region region_of(ValueId value, std::vector<ModelPlan::Upload>& uploads) {
    const ValueId storage = graph_.storage_of(value);
    const int64_t elements = element_count(graph_.values[value].shape);
    if (!graph_.is_constant(storage)) return {ModelPlan::kArena, memory_.offsets.at(storage), elements};
    if (!constants_.contains(storage)) {
      constants_[storage] = take(ModelPlan::kWeights, weights_, elements);
      uploads.push_back({graph_.constant_of(storage).value(), constants_.at(storage)});
    }
    return constants_.at(storage);
  }

  const Graph& graph_;
  MemoryPlan memory_;
  ModelPlan plan_;
  int64_t weights_ = 0;
  std::map<ValueId, Region> constants_;
};

/// For each buffer of the nest, whether a run touches it.
std::vector<bool> used_in_runs(const LoopNest& nest) {
  std::set<std::string> names;
  for (const runnel::Region& region : nest.run) names.merge(buffers_used(region.body));
  std::vector<bool> used;
  used.reserve(nest.buffers.size());
  for (const Buffer& buffer : nest.buffers) used.push_back(names.contains(buffer.name));
  return used;
}

}  // namespace

ModelPlan plan_model(const Partition& partition, const std::vector<AppliedSchedule>& schedules) {
  std::vector<std::pair<KernelImage, std::vector<bool>>> kernels;
  kernels.reserve(schedules.size());
  for (const AppliedSchedule& schedule : schedules) {
    kernels.emplace_back(describe_kernel(schedule.nest), used_in_runs(schedule.nest));
  }
  Planner planner(partition.graph);
  for (size_t n = 0; n < partition.graph.nodes.size(); ++n) {
    const size_t task = partition.task_of_node[n];
    planner.add_call(partition.graph.nodes[n], task, kernels[task].first, kernels[task].second);
  }
  return planner.finish();
}

}  // namespace runnel
