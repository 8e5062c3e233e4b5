#pragma once

#include "engine/features/profile.h"

namespace runnel {

/// A latency in milliseconds from first principles, as a positive formula of the knobs. It ranks
/// schedules on a device that was never measured; the learned residual corrects it.
Formula prior_latency_ms(const NestProfile& profile, const Target& target);

}  // namespace runnel
