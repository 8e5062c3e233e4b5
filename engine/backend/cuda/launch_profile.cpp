// How a kernel's threads share its work, and how many of its blocks a multiprocessor holds at once.

#include "engine/backend/cuda/device_model.h"
#include "engine/loops/passes/editing.h"

namespace runnel::gpu {
namespace {

/// Beyond this, compile time grows and the kernel gains nothing.
constexpr int kMaxUnrolled = 1024;
/// A legal schedule leaves this many registers for addresses and counters.
constexpr int kSpareRegisters = 24;
/// What the driver adds to the shared memory of each block.
constexpr int kReservedSharedBytes = 1024;

// What the compiler would like beside a statement's values. `runnel-bench gpu-resources` checks the figures.
constexpr double kBaseRegisters = 14.6;
constexpr double kRegistersForLoad = 0.73;
constexpr int kMaxLoadsInFlight = 64;
constexpr double kRegistersForUnrolling = 6.4;
constexpr double kPipelineRegisters = 19.5;
/// It does without so many of those if more blocks then fit.
constexpr double kYieldedRegisters = 30;

/// Only a plain copy of 4 bytes or more goes on while its thread computes.
bool is_asynchronous(const LoopNest& nest, const Site& site) {
  return passes::is_plain_copy(nest, *site.store) &&
         (size_of(nest.buffer(site.store->target.tensor).type) >= 4 ||
          !site.extent(of_kind(LoopKind::Vector)).is(1));
}

void profile_work(const LoopNest& nest, const Site& site, StatementProfile& profile) {
  profile.grid_size = extent_of(site.region->body, LoopKind::Block);
  profile.block_size = extent_of(site.region->body, LoopKind::Thread);
  if (is_asynchronous(nest, site)) profile.panels_ahead = nest.buffer(site.store->target.tensor).copies - 1;
  profile.compiler_unroll = 1;
  for (const SiteLoop& loop : site.loops) profile.compiler_unroll *= loop.counter.unroll;
  // A thread makes a whole trip of a cooperative loop even if few others join it.
  const size_t outside = site.depth_after(
      [](const SiteLoop& loop) { return !loop.in_registers() && loop.kind != LoopKind::Cooperative; });
  const Formula dealt = site.extent(of_kind(LoopKind::Cooperative));
  const Formula team = team_size(site.region->body);
  if (site.cooperative)
    profile.cooperative_passes = site.arrivals(outside) / (profile.grid_size * (profile.block_size / team));
  profile.thread_instructions =
      site.cooperative ? profile.cooperative_passes * ceil_div(dealt, team) * profile.unrolled_extent
                       : profile.instructions / (profile.grid_size * profile.block_size);
  for_each<Fold>(site.region->body, [&](const Fold& fold) {
    if (site.cooperative && fold.value.tensor == site.store->target.tensor)
      profile.fold_warps = fold.threads / kWarpSize;
  });
  // A square of sums takes 8 registers, and each side of it 4.
  if (profile.instruction != nullptr) profile.registers = (profile.registers + profile.accumulators) * 4;
}

/// The compiler starts the global loads of an unrolled body early, and keeps addresses for it.
Formula wanted_registers(const LoopNest& nest, const Site& site, const StatementProfile& profile) {
  Formula loads = 0;
  for (const Access& access : loads_of(site.store->value)) {
    const Buffer& buffer = nest.buffer(access.tensor);
    if (is_global(buffer.scope)) loads += Footprint(site, access, buffer).elements(site.tile_depth());
  }
  return profile.registers + kBaseRegisters +
         min(loads * profile.compiler_unroll, kMaxLoadsInFlight) * kRegistersForLoad +
         log(profile.unrolled_extent) * kRegistersForUnrolling;
}

Formula blocks_that_fit(const StatementProfile& profile) {
  Formula resident = profile.room_for_blocks.front().second;
  for (const auto& [resource, blocks] : std::span(profile.room_for_blocks).subspan(1))
    resident = min(resident, blocks);
  return max(resident, 1);
}

void profile_launch(const GpuFacts& gpu, const Formula& wanted, StatementProfile& profile) {
  const Formula threads = ceil_div(profile.block_size, kWarpSize) * kWarpSize;
  profile.room_for_blocks = {{"threads", floor_div(gpu.threads_per_multiprocessor, threads)},
                             {"the limit on blocks", gpu.blocks_per_multiprocessor}};
  // The compiler does not know of shared memory that a launch asks for.
  Formula known_room = blocks_that_fit(profile);
  if (!profile.shared_bytes.is(0)) {
    profile.room_for_blocks.emplace_back(
        "shared memory",
        floor_div(gpu.shared_bytes_per_multiprocessor, profile.shared_bytes + kReservedSharedBytes));
    known_room =
        select(less(kMaxStaticSharedBytes, profile.shared_bytes), known_room, blocks_that_fit(profile));
  }
  // Each quarter of a multiprocessor has registers for whole warps, and hands them out in eights.
  const Formula most = min(
      floor_div(gpu.registers_per_multiprocessor, ceil_div(threads, 4 * kWarpSize) * (4 * kWarpSize * 8)) * 8,
      kMaxThreadRegisters);
  const Formula for_one_block = gpu.registers_per_multiprocessor / threads;
  profile.kernel_registers =
      max(min(min(wanted, max(wanted - kYieldedRegisters, for_one_block / known_room)), most), 1);
  profile.spilled_registers = max(wanted - kYieldedRegisters / 2 - most, 0);
  // The half keeps an exact fit from being rounded down.
  profile.room_for_blocks.emplace_back("registers", floor_div(for_one_block + 0.5, profile.kernel_registers));

  const Formula resident = profile.resident_blocks = blocks_that_fit(profile);
  const Formula blocks_each = ceil_div(profile.grid_size, gpu.multiprocessors);
  profile.warp_use = profile.block_size / threads;
  profile.occupancy = min(resident, blocks_each) * threads / gpu.threads_per_multiprocessor;
  profile.waves = profile.grid_size / (resident * gpu.multiprocessors);
  profile.wave_use = profile.grid_size / (blocks_each * gpu.multiprocessors);
}

}  // namespace

void profile_threads(const LoopNest& nest, const std::vector<Site>& sites, const Target& target,
                     std::vector<StatementProfile>& profiles) {
  std::map<const Region*, Formula> wanted, for_pipeline;
  for (size_t s = 0; s < sites.size(); ++s) {
    const Region* region = sites[s].region;
    profile_work(nest, sites[s], profiles[s]);
    const Formula own = wanted_registers(nest, sites[s], profiles[s]);
    wanted[region] = wanted.contains(region) ? max(wanted[region], own) : own;
    if (!nest.buffer(sites[s].store->target.tensor).copies.is(1)) for_pipeline[region] = kPipelineRegisters;
    profiles[s].registers += kSpareRegisters;
  }
  for (size_t s = 0; s < sites.size(); ++s)
    profile_launch(target.gpu, wanted[sites[s].region] + for_pipeline[sites[s].region], profiles[s]);
}

std::vector<Constraint> limits(const StatementProfile& s, const Target& target) {
  return {{"unrolled statements", s.unrolled_extent, kMaxUnrolled},
          {"threads in a block", s.block_size, kMaxBlockThreads},
          {"shared bytes", max(s.shared_bytes, 1), target.gpu.shared_bytes_per_block},
          {"registers of a thread", s.registers, kMaxThreadRegisters},
          {"registers of a block", s.registers * s.block_size, target.gpu.registers_per_multiprocessor}};
}

}  // namespace runnel::gpu
