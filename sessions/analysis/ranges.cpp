#include "sessions/analysis/ranges.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "engine/formula/print.h"
#include "sessions/log/parts.h"

namespace runnel {

NamedSizes named_sizes_of(const SessionHeader& header) {
  NamedSizes sizes;
  for (const Task& task : header.tasks) sizes.merge(task.computation.sizes());
  return sizes;
}

SizeValues usual_sizes(const SessionHeader& header) {
  SizeValues sizes = largest_of(named_sizes_of(header));
  if (header.typical_sizes.empty()) return sizes;
  for (const auto& [name, value] : header.typical_sizes[header.typical_sizes.size() / 2]) sizes[name] = value;
  return sizes;
}

SizeValues nearest_timed_sizes(const SessionHeader& header, const SizeValues& sizes) {
  const auto distance_to = [&](const SizeValues& typical) {
    double distance = 0;
    // A size may be 0.
    for (const auto& [name, value] : typical) {
      if (sizes.contains(name)) distance += std::abs(std::log1p(value) - std::log1p(sizes.at(name)));
    }
    return distance;
  };
  return header.typical_sizes.empty() ? SizeValues{}
                                      : std::ranges::min(header.typical_sizes, {}, distance_to);
}

std::vector<RangePart> range_parts(const SessionState& state, size_t task) {
  if (!state.tasks()[task].has_range()) return {};
  const Size scale(scale_of(state.tasks()[task].computation));
  const std::vector<RangeSplit::Part> parts = state.parts_of(task).parts;
  std::vector<RangePart> found;
  for (size_t p = 0; p < parts.size(); ++p) {
    const SizeRange range{std::max(parts[p].from, scale.smallest()),
                          p + 1 < parts.size() ? parts[p + 1].from - 1 : scale.largest()};
    found.push_back(
        {&state.trial_numbered(parts[p].trial), range, ranges_text({{to_string(scale.formula()), range}})});
  }
  return found;
}

std::string ranges_text(const NamedSizes& sizes) {
  std::vector<std::string> parts;
  for (const auto& [name, range] : sizes) parts.push_back(name + " " + to_string(Dimension(range)));
  return fmt::format("{}", fmt::join(parts, ", "));
}

}  // namespace runnel
