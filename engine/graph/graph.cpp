#include "engine/graph/graph.h"

#include <fmt/format.h>

#include <ranges>

namespace runnel {

ValueId Graph::add_value(GraphValue value) {
  check_shape_or_empty(value.shape, fmt::format("tensor '{}'", value.name));
  if (element_count(value.shape) == 0) value.constant = Constant::held({}, value.type);
  values.push_back(std::move(value));
  return values.size() - 1;
}

std::vector<ValueId> Graph::results() const {
  std::vector<ValueId> all = outputs;
  for (const GrowingCache& cache : caches) std::ranges::replace(all, cache.output, cache.added);
  for (const RangeCheck& check : checks) all.push_back(check.value);
  for (ValueId& value : all) value = storage_of(value);
  return all;
}

const GrowingCache* Graph::cache_of(ValueId tensor) const {
  const auto found = std::ranges::find_if(
      caches, [&](const GrowingCache& cache) { return cache.input == tensor || cache.output == tensor; });
  return found == caches.end() ? nullptr : &*found;
}

std::vector<std::string> Graph::seeded_constants() const {
  std::vector<std::string> names;
  for (const GraphValue& value : values) {
    if (value.is_seeded) names.push_back(value.name);
  }
  return names;
}

int64_t Graph::constant_bytes() const {
  std::set<ValueId> counted;
  int64_t bytes = 0;
  for (const Node& node : nodes) {
    for (const ValueId input : node.inputs) {
      if (is_constant(input) && counted.insert(input).second) bytes += bytes_of(input);
    }
  }
  return bytes;
}

std::vector<ValueId> Graph::inputs_behind(ValueId value) const {
  std::set<ValueId> needed{storage_of(value)};
  for (const Node& node : std::views::reverse(nodes)) {
    if (needed.contains(node.output)) needed.insert(node.inputs.begin(), node.inputs.end());
  }
  std::vector<ValueId> behind = inputs;
  std::erase_if(behind, [&](ValueId input) { return !needed.contains(input); });
  return behind;
}

}  // namespace runnel
