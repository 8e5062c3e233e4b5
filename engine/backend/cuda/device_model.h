#pragma once

#include "engine/features/device_model.h"

/// The parts of a GPU's `DeviceModel`, which says what each does.
namespace runnel::gpu {

constexpr int kSectorBytes = 32;
constexpr int kSectorsInLine = 4;
constexpr int64_t kFirstCacheBytes = int64_t{64} * 1024;
constexpr double kLaunchCycles = 4000;

// In access_profile.cpp.
void profile_access(const Site& site, const Footprint& footprint, const Target& target, bool stores,
                    AccessProfile& profile);

// In launch_profile.cpp.
void profile_threads(const LoopNest& nest, const std::vector<Site>& sites, const Target& target,
                     std::vector<StatementProfile>& profiles);
std::vector<Constraint> limits(const StatementProfile& s, const Target& target);

// In prior.cpp and causes.cpp.
std::vector<Cycles> cycles(const NestProfile& profile, const Target& target);
/// What a statement moves between L2 and main memory.
Formula memory_bytes(const StatementProfile& s);
std::vector<Cause> causes();

}  // namespace runnel::gpu
