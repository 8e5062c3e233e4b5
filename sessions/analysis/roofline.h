#pragma once

#include "sessions/log/state.h"

/// The time that a kernel needs at the device's full rates.
namespace runnel {

/// What one run of a kernel really does. Winograd's method does fewer operations than the layer stands for,
/// and a lookup touches little of its table.
struct Work {
  double flops = 0;
  double bytes = 0;             ///< The distinct ones of its arguments and its output.
  double cold_bytes = 0;        ///< Those among them that no cache holds from one run to the next.
  double rate = 1;              ///< Of its instructions, over that of float32.
  std::vector<Work> by_size{};  ///< Over a range, the figures above are the geometric means of these.
};
Work work_in(const Task& task, const Sketch& sketch);
/// By the name of each of the task's sketches.
using TaskWork = std::map<std::string, Work>;
TaskWork work_of(const Task& task, const Target& target);

/// The rate of one level of the memory.
struct Roof {
  std::string name;
  double gb_s;
  double nearer_bytes;  ///< What the levels before it can hold.
};
/// The nearest first. A rate is the measured one if the session has it, and otherwise that of the fastest
/// chips.
std::vector<Roof> roofs_of(const Target& target, const DeviceLimits& limits);

struct Bound {
  double ms = 0;
  std::string limit;  ///< "arithmetic", or a roof's name.
};
Bound bound_of(const Work& work, const Target& target, const DeviceLimits& limits);

/// A task's best schedule against its bound.
struct RooflinePoint {
  Work work;
  Bound bound;
  double best_ms;

  double share() const { return bound.ms / best_ms; }
};
/// Nothing while the task has no best. If this release lacks its sketch, the least work of any counts.
std::optional<RooflinePoint> roofline_point(const SessionState& state, size_t task, const TaskWork& work);

/// Such as "86% of arithmetic", or "-".
std::string roofline_text(const std::optional<RooflinePoint>& point);

}  // namespace runnel
