#pragma once

/// What is said of a session that was tuned for ranges of sizes.

#include "sessions/log/size_times.h"

namespace runnel {

/// Those of all tasks. It is empty for a session of fixed shapes.
NamedSizes named_sizes_of(const SessionHeader& header);

/// The workload's sizes at which a session opens: the middle one of its typical sizes.
SizeValues usual_sizes(const SessionHeader& header);
/// Of the typical sizes, at which alone the tasks are timed, the nearest by ratio. Empty for fixed shapes.
SizeValues nearest_timed_sizes(const SessionHeader& header, const SizeValues& sizes);

/// A stretch of a task's range, and the schedule that serves it.
struct RangePart {
  const Trial* trial;
  SizeRange scale;   ///< Along `scale_of`.
  std::string text;  ///< Such as "length 1..6".
};
std::vector<RangePart> range_parts(const SessionState& state, size_t task);

/// Such as "batch 1..16, length 1..256".
std::string ranges_text(const NamedSizes& sizes);

}  // namespace runnel
