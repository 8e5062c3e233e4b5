#pragma once

#include "sessions/log/state.h"

/// The time that a kernel needs at the device's full rates. The search and all that is shown take it from
/// here.
namespace runnel {

/// What one run of a kernel really does. Winograd's method does fewer operations than the layer stands for,
/// and a lookup touches little of its table.
struct Work {
  double flops = 0;
  double bytes = 0;             ///< The distinct ones of its arguments and its output.
  double cold_bytes = 0;        ///< Those among them that no cache holds from one run to the next.
  double rate = 1;              ///< Of its instructions, over that of float32.
  double share = 1;             ///< Of the operations that the layer stands for.
  std::vector<Work> by_size{};  ///< Over a range, the figures above are the geometric means of these.
};
Work work_in(const Task& task, const Sketch& sketch);

/// The rate of one level of the memory.
struct Roof {
  std::string name;
  double gb_s;
  double nearer_bytes;            ///< What the levels before it can hold.
  std::optional<size_t> cache{};  ///< Its level, unless it is the main memory.
};
/// The nearest first. A rate is the measured one if the session has it, and otherwise that of the fastest
/// chips.
std::vector<Roof> roofs_of(const Target& target, const DeviceLimits& limits);

struct Bound {
  double ms = 0;
  std::string limit;  ///< "arithmetic", or a roof's name.
  /// A kernel has beaten the rate that the device was thought to have. Its true rate is then unknown, so a
  /// kernel at this bound may still have much to gain.
  bool is_corrected = false;
};
Bound bound_of(const Work& work, const Target& target, const DeviceLimits& limits);

/// `limits`, with each rate raised that would not let `work` be done in `ms`.
DeviceLimits raised_for(const Work& work, double ms, const Target& target, DeviceLimits limits);
/// The bound of a kernel that takes `ms`, which is never above that.
Bound bound_at(const Work& work, double ms, const Target& target, const KnownLimits& limits);

}  // namespace runnel
