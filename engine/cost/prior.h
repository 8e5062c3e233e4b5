#pragma once

#include "engine/features/profile.h"

namespace runnel {

/// A latency in milliseconds from first principles, as a positive formula of the knobs. It ranks
/// schedules on a device that was never measured; the learned residual corrects it.
/// Also writes each statement's shares of that time into `profile`.
Formula apply_prior(NestProfile& profile, const Target& target);

}  // namespace runnel
