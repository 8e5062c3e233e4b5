#pragma once

#include "engine/target/target.h"

namespace runnel {

/// Runs plain loops on the target's threads, each for about `seconds`, and gives the best rates that they
/// reach. Without `bandwidths`, those are left at 0.
DeviceLimits measure_cpu_limits(const Target& target, double seconds, bool bandwidths);

}  // namespace runnel
