#pragma once

#include "sessions/log/bound.h"

/// How near a session's kernels come to their bounds.
namespace runnel {

/// By the name of each of the task's sketches.
using TaskWork = std::map<std::string, Work>;
TaskWork work_of(const Task& task, const Target& target);

/// A task's best schedule against its bound.
struct RooflinePoint {
  Work work;
  Bound bound;
  double best_ms;

  /// At most 1.
  double share() const { return bound.ms / best_ms; }
};
/// Nothing while the task has no best. If this release lacks its sketch, the least work of any counts.
std::optional<RooflinePoint> roofline_point(const SessionState& state, size_t task, const TaskWork& work);

/// Such as "86% of arithmetic", "100% of memory (raised)" or "-".
std::string roofline_text(const std::optional<RooflinePoint>& point);

}  // namespace runnel
