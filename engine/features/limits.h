#pragma once

#include "engine/features/profile.h"
#include "engine/schedule/sketch.h"

namespace runnel {

/// What the device, and the time to compile, allow of a nest.
std::vector<Constraint> device_limits(const NestProfile& profile, const Target& target);

}  // namespace runnel
