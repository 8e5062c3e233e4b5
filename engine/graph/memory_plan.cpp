#include "engine/graph/memory_plan.h"

#include <algorithm>

namespace runnel {

int64_t aligned_size(int64_t bytes) {
  constexpr int64_t kAlignment = 256;
  return (bytes + kAlignment - 1) / kAlignment * kAlignment;
}

// The lowest gap that fits is taken, which keeps the live data together and so in cache.
MemoryPlan plan_memory(const Graph& graph) {
  std::map<ValueId, size_t> last_reader;
  for (size_t n = 0; n < graph.nodes.size(); ++n) {
    for (const ValueId input : graph.nodes[n].inputs) last_reader[input] = n;
  }
  for (const std::vector<ValueId>& kept : {graph.inputs, graph.results()}) {
    for (const ValueId value : kept) last_reader[value] = graph.nodes.size();
  }

  MemoryPlan plan;
  std::map<int64_t, ValueId> live;
  std::map<ValueId, int64_t> sizes;
  const auto place = [&](ValueId value) {
    const int64_t size = sizes[value] = aligned_size(graph.bytes_of(value).largest());
    int64_t offset = 0;
    for (const auto& [start, other] : live) {
      if (start - offset >= size) break;
      offset = start + sizes.at(other);
    }
    live[offset] = value;
    plan.offsets[value] = offset;
    plan.bytes = std::max(plan.bytes, offset + size);
  };
  for (const ValueId input : graph.inputs) {
    if (!graph.is_constant(input) && graph.cache_of(input) == nullptr) place(input);
  }
  for (const GrowingCache& cache : graph.caches) {
    last_reader[cache.memory] = graph.nodes.size();
    place(cache.memory);
    plan.offsets[cache.added] = plan.offsets.at(cache.memory);
  }
  for (size_t n = 0; n < graph.nodes.size(); ++n) {
    if (!plan.offsets.contains(graph.nodes[n].output)) place(graph.nodes[n].output);
    std::erase_if(live, [&](const auto& entry) { return last_reader[entry.second] <= n; });
  }
  return plan;
}

}  // namespace runnel
