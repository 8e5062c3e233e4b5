#include "engine/deploy/model_plan.h"

#include "engine/backend/layout.h"
#include "engine/deploy/size_terms.h"
#include "engine/graph/memory_plan.h"

namespace runnel {
namespace {

class Planner {
 public:
  explicit Planner(const Graph& graph)
      : graph_(graph), memory_(plan_memory(graph)), tensors_(tensors_of(graph)), terms_(graph.sizes) {
    plan_.space_bytes[PLAN_ARENA] = static_cast<size_t>(memory_.bytes);
    plan_.input_count = row_after(graph.inputs);
    for (const auto& [name, range] : graph.sizes)
      plan_.sizes.push_back({name.c_str(), range.low, range.high});
  }

  /// Returns the row of the kernel's first launch.
  int add_launches(const LoopNest& nest) {
    const int first = row_after(plan_.launch_items);
    plan_.launch_items.resize(first + nest.prepare.size());
    for (const Launch& launch : describe_kernel(nest).compute) {
      const Formula items = launch.items.formula() * nest.runs_if;
      plan_.launch_items.push_back(varies(items) ? terms_.term_of(expanded(items)) : 0);
    }
    return first;
  }

  void add_node(const Node& node, size_t task, std::span<const LoopNest> parts,
                std::span<const int> first_launches) {
    const int first = row_after(plan_.calls);
    // Calls of one task on the same weights, as the steps of a recurrent layer are, share what the first of
    // them prepares. So do the parts of a range.
    for (size_t part = 0; part < parts.size(); ++part) {
      const auto [shared, prepares] = prepared_.try_emplace({task, prepared_from(node, parts[part])});
      add_call(node, parts[part], first_launches[part], prepares, shared->second);
    }
    plan_.calls_of_node.emplace_back(plan_.calls.begin() + first, plan_.calls.end());
    for (plan_call& call : std::span(plan_.calls).subspan(first)) {
      if (node.spare_for) call.run = {};
    }
    plan_.places[node.output] = place_of(node.output);
  }

  ModelPlan finish() {
    const int first = row_after(plan_.constants);
    for (const ValueId id : tensors_) add_tensor(id);
    for (const RangeCheck& check : graph_.checks) {
      const auto fixed_part = [](const Formula& end) { return varies(end) ? 0 : end.value(); };
      plan_.checks.push_back({place_of(check.value), static_cast<model_type>(graph_.values[check.value].type),
                              fixed_part(check.low), fixed_part(check.high), check.what.c_str(),
                              terms_.term_if_varying(check.low), terms_.term_if_varying(check.high)});
    }
    for (const GrowingCache& cache : graph_.caches) add_cache(cache);
    plan_.calls.push_back({{first, row_after(plan_.constants)}, {}, {}, {}});
    plan_.terms = terms_.terms();
    return std::move(plan_);
  }

 private:
  using PlacesByName = std::map<std::string, plan_place>;

  void add_tensor(ValueId id) {
    const GrowingCache* cache = graph_.cache_of(id);
    plan_place& place = plan_.tensors.emplace_back(place_of(cache != nullptr ? cache->memory : id));
    if (cache != nullptr) place.live = terms_.term_of(graph_.bytes_of(id));
    plan_.places[id] = place;
    std::vector<int>& terms = plan_.shape_terms.emplace_back();
    for (const Size& size : graph_.values[id].shape) terms.push_back(terms_.term_of(size));
  }

  void add_cache(const GrowingCache& cache) {
    const GraphValue& past = graph_.values[cache.input];
    const auto rows = past.shape.begin() + static_cast<ptrdiff_t>(cache.dimension);
    plan_.caches.push_back({position_of(cache.input), position_of(cache.output),
                            terms_.term_of(element_count({past.shape.begin(), rows})),
                            terms_.term_of(element_count({rows + 1, past.shape.end()}) * size_of(past.type)),
                            terms_.term_of(*rows),
                            terms_.term_of(graph_.values[cache.output].shape[cache.dimension])});
  }

  void add_call(const Node& node, const LoopNest& nest, int first_launch, bool prepares,
                PlacesByName& shared) {
    std::set<std::string> used_in_runs;
    for (const Region& region : nest.compute) used_in_runs.merge(buffers_used(region.body));
    const int first_constant = row_after(plan_.constants);
    const int first_parameter = row_after(plan_.parameters);
    // Both start anew with each call.
    int64_t staged = 0;
    int64_t workspace = memory_.bytes;
    size_t position = 0;
    for (const Buffer& buffer : parameters_of(nest)) {
      const bool only_prepares = !used_in_runs.contains(buffer.name);
      const int64_t bytes = largest_of(buffer.bytes());
      plan_place& place = plan_.parameters.emplace_back();
      if (buffer.scope == Scope::Packed) {
        place = prepares ? take(PLAN_WEIGHTS, weights_, bytes) : shared.at(buffer.name);
      } else if (buffer.scope == Scope::Workspace) {
        place = only_prepares ? take(PLAN_STAGING, staged, bytes) : take(PLAN_ARENA, workspace, bytes);
      } else {
        const ValueId value = buffer.scope == Scope::Output ? node.output : node.inputs[position++];
        const bool is_staged = only_prepares && graph_.is_constant(value);
        place = !is_staged ? place_of(value)
                : prepares ? load(value, PLAN_STAGING, staged)
                           : shared.at(buffer.name);
      }
      if (prepares) shared[buffer.name] = place;
    }
    for (const auto& [name, range] : nest.sizes)
      plan_.parameters.push_back({PLAN_SPACES, 0, 0, -1, 0, terms_.term_of(Formula::size(name, range))});
    const int first_run = first_launch + row_after(nest.prepare);
    plan_.calls.push_back({{first_constant, row_after(plan_.constants)},
                           {first_parameter, row_after(plan_.parameters)},
                           {prepares ? first_launch : first_run, first_run},
                           {first_run, first_run + row_after(nest.compute)}});
  }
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
    return {space, static_cast<size_t>(offset), static_cast<size_t>(bytes), -1, 0, 0};
  }

  plan_place load(ValueId constant, int space, int64_t& next) {
    plan_.values.push_back(graph_.constant_of(constant).value());
    return plan_.constants.emplace_back(take(space, next, graph_.bytes_of(constant)));
  }

  int position_of(ValueId tensor) const {
    return static_cast<int>(std::ranges::find(tensors_, tensor) - tensors_.begin());
  }

  /// The input or output whose buffer may take the place of a memory, or -1. Of several, it is the first.
  int owner_of(ValueId storage) const {
    for (const GrowingCache& cache : graph_.caches) {
      if (storage == cache.memory || storage == cache.added) return position_of(cache.input);
    }
    const auto owner =
        std::ranges::find(tensors_, storage, [&](ValueId tensor) { return graph_.storage_of(tensor); });
    return owner == tensors_.end() ? -1 : position_of(*owner);
  }

  /// A constant that is read in place is loaded by its first reader.
  plan_place place_of(ValueId value) {
    const ValueId storage = graph_.storage_of(value);
    if (graph_.is_constant(storage)) {
      if (!constants_.contains(storage)) constants_[storage] = load(storage, PLAN_WEIGHTS, weights_);
      return constants_.at(storage);
    }
    const auto cache = std::ranges::find(graph_.caches, storage, &GrowingCache::added);
    return {PLAN_ARENA,
            static_cast<size_t>(memory_.offsets.at(storage)),
            static_cast<size_t>(graph_.bytes_of(value).largest()),
            owner_of(storage),
            terms_.term_if_varying(graph_.bytes_of(value)),
            cache == graph_.caches.end() ? 0 : terms_.term_of(graph_.bytes_of(cache->input))};
  }

  const Graph& graph_;
  MemoryPlan memory_;
  std::vector<ValueId> tensors_;
  SizeTerms terms_;
  ModelPlan plan_;
  int64_t weights_ = 0;
  std::map<ValueId, plan_place> constants_;
  std::map<std::pair<size_t, std::vector<ValueId>>, PlacesByName>
      prepared_;  ///< The buffers of the call that prepares.
};

}  // namespace

std::vector<ValueId> tensors_of(const Graph& graph) {
  std::vector<ValueId> tensors = graph.inputs;
  tensors.insert(tensors.end(), graph.outputs.begin(), graph.outputs.end());
  return tensors;
}

std::vector<LoopNest> nests_of(const std::vector<AppliedSchedule>& schedules) {
  std::vector<LoopNest> nests;
  for (const AppliedSchedule& schedule : schedules) {
    nests.push_back(schedule.nest);
    nests.insert(nests.end(), schedule.other_parts.begin(), schedule.other_parts.end());
  }
  return nests;
}

ModelPlan plan_model(const Partition& partition, const std::vector<AppliedSchedule>& schedules) {
  Planner planner(partition.graph);
  std::vector<std::vector<LoopNest>> parts;
  std::vector<std::vector<int>> first_launches;
  for (const AppliedSchedule& schedule : schedules) {
    first_launches.emplace_back();
    for (const LoopNest& nest : parts.emplace_back(nests_of({schedule})))
      first_launches.back().push_back(planner.add_launches(nest));
  }
  for (size_t n = 0; n < partition.graph.nodes.size(); ++n) {
    const size_t task = partition.task_of_node[n];
    planner.add_node(partition.graph.nodes[n], task, parts[task], first_launches[task]);
  }
  return planner.finish();
}

}  // namespace runnel
