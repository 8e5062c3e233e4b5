#pragma once

#include "engine/loops/nest.h"
#include "engine/measure/runner.h"
#include "sessions/log/records.h"

namespace runnel {

/// A sentence on why this session's kernels cannot be sampled; empty if they can.
std::string why_no_profile(const SessionHeader& header);

/// Has a worker sample `image`, which was compiled from `nest`, and leads the addresses back to the lines of
/// the assembly and the statements of the nest. The task and the trial are left open. Throws
/// `ProfileFailure`.
SampledProfile profile_kernel(Runner& runner, RunnerTask& test, const LoopNest& nest,
                              const KernelImage& image, const Target& target);

}  // namespace runnel
