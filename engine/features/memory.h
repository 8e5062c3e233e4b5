#pragma once

#include "engine/features/footprint.h"
#include "engine/features/profile.h"

namespace runnel {

/// Fills in the accesses, traffic and cache shares of each site's profile, given its loop counts.
void profile_memory(const LoopNest& nest, const std::vector<Site>& sites, const Target& target,
                    bool cold_constants, std::vector<StatementProfile>& profiles);

}  // namespace runnel
