#pragma once

#include "engine/graph/graph.h"

namespace runnel {

/// Where the inputs and the nodes' outputs lie in one arena. Positions are in bytes.
struct MemoryPlan {
  std::map<ValueId, int64_t> offsets;
  int64_t bytes = 0;
};

/// Rounds a size up so that whatever follows it starts on a cache line, on any device.
int64_t aligned_size(int64_t bytes);

/// Reuses a value's memory once its last reader has run. Inputs, results and caches keep theirs. Each
/// value has room for the largest sizes. A cache's new rows have the offset that they take after an empty
/// past.
MemoryPlan plan_memory(const Graph& graph);

}  // namespace runnel
