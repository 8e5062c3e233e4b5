// How a kernel's threads share its work, and how many of its blocks a multiprocessor holds at once.

#include "engine/backend/cuda/device_model.h"
#include "engine/features/naming.h"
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

/// For terms that describe the innermost loop of a kind around the site, if there is one.
Namer namer_at(const Site& site, LoopKind kind) {
  const size_t after = site.depth_after(of_kind(kind));
  return after == 0 ? Namer(site) : Namer(site).at(site.loops[after - 1]);
}

void profile_work(const LoopNest& nest, const Site& site, StatementProfile& profile) {
  const Namer name(site);
  const Block& kernel = site.region->body;
  profile.grid_size = namer_at(site, LoopKind::Block).count("blocks", extent_of(kernel, LoopKind::Block));
  profile.block_size =
      namer_at(site, LoopKind::Thread).count("threads per block", extent_of(kernel, LoopKind::Thread));
  if (is_asynchronous(nest, site))
    profile.panels_ahead = name.count("panels ahead", nest.buffer(site.store->target.tensor).copies - 1);
  Formula unroll = 1;
  for (const SiteLoop& loop : site.loops) unroll *= loop.counter.unroll;
  profile.compiler_unroll = name.count("compiler's unrolling", unroll);
  Formula executions = profile.instructions / (profile.grid_size * profile.block_size);
  if (site.cooperative) {
    // A thread makes a whole trip of a cooperative loop even if few others join it.
    const size_t outside = site.depth_after(
        [](const SiteLoop& loop) { return !loop.in_registers() && loop.kind != LoopKind::Cooperative; });
    const Namer shared = namer_at(site, LoopKind::Cooperative);
    const Formula dealt = shared.count("steps per pass", site.extent(of_kind(LoopKind::Cooperative)));
    const Formula team = shared.count("threads per team", team_size(kernel));
    profile.cooperative_passes = shared.count(
        "cooperative passes", site.arrivals(outside) / (profile.grid_size * (profile.block_size / team)));
    executions = profile.cooperative_passes * ceil_div(dealt, team) * profile.unrolled_extent;
  }
  profile.thread_instructions = name.count("executions per thread", executions);
  for_each<Fold>(kernel, [&](const Fold& fold) {
    if (site.cooperative && fold.value.tensor == site.store->target.tensor)
      profile.fold_warps = name.count("warps that fold", fold.threads / kWarpSize);
  });
  // A square of sums takes 8 registers, and each side of it 4.
  if (profile.instruction != nullptr) profile.registers = (profile.registers + profile.accumulators) * 4;
  profile.registers = name.count("registers for values", profile.registers);
}

/// The compiler starts the global loads of an unrolled body early, and keeps addresses for it.
Formula wanted_registers(const LoopNest& nest, const Site& site, const StatementProfile& profile) {
  Formula loads = 0;
  for (const Access& access : loads_of(site.store->value)) {
    const Buffer& buffer = nest.buffer(access.tensor);
    if (is_global(buffer.scope)) loads += Footprint(site, access, buffer).elements(site.tile_depth());
  }
  const Namer name(site);
  const Formula in_flight =
      name.count("loads in flight", min(loads * profile.compiler_unroll, kMaxLoadsInFlight));
  return name.count("wanted registers", profile.registers + kBaseRegisters + in_flight * kRegistersForLoad +
                                            log(profile.unrolled_extent) * kRegistersForUnrolling);
}

Formula blocks_that_fit(const StatementProfile& profile) {
  Formula resident = profile.room_for_blocks.front().second;
  for (const auto& [resource, blocks] : std::span(profile.room_for_blocks).subspan(1))
    resident = min(resident, blocks);
  return max(resident, 1);
}

void profile_launch(const GpuFacts& gpu, const Formula& wanted_by_kernel, StatementProfile& profile) {
  const Namer name(profile.label);
  const Formula wanted = name.count("registers that the kernel wants", wanted_by_kernel);
  const Formula threads =
      name.count("threads of whole warps", ceil_div(profile.block_size, kWarpSize) * kWarpSize);
  const auto add_room = [&](const char* resource, const Formula& blocks) {
    profile.room_for_blocks.emplace_back(resource, name.count({"blocks allowed by {}", resource}, blocks));
  };
  add_room("threads", floor_div(gpu.threads_per_multiprocessor, threads));
  add_room("the limit on blocks", gpu.blocks_per_multiprocessor);
  // The compiler does not know of shared memory that a launch asks for.
  Formula known_room = blocks_that_fit(profile);
  if (!profile.shared_bytes.is(0)) {
    add_room("shared memory",
             floor_div(gpu.shared_bytes_per_multiprocessor, profile.shared_bytes + kReservedSharedBytes));
    known_room =
        select(less(kMaxStaticSharedBytes, profile.shared_bytes), known_room, blocks_that_fit(profile));
  }
  known_room = name.count("blocks that the compiler expects", known_room);
  // Each quarter of a multiprocessor has registers for whole warps, and hands them out in eights.
  const Formula eights =
      floor_div(gpu.registers_per_multiprocessor, ceil_div(threads, 4 * kWarpSize) * (4 * kWarpSize * 8));
  const Formula most = name.count("most registers", min(eights * 8, kMaxThreadRegisters));
  const Formula for_one_block = name.count("registers if alone", gpu.registers_per_multiprocessor / threads);
  const Formula yielding = max(wanted - kYieldedRegisters, for_one_block / known_room);
  profile.kernel_registers = name.count("granted registers", max(min(min(wanted, yielding), most), 1));
  profile.spilled_registers = name.count("spilled registers", max(wanted - kYieldedRegisters / 2 - most, 0));
  // The half keeps an exact fit from being rounded down.
  add_room("registers", floor_div(for_one_block + 0.5, profile.kernel_registers));

  const Formula multiprocessors = Namer().count("multiprocessors", gpu.multiprocessors);
  const Formula resident = profile.resident_blocks = name.count("resident blocks", blocks_that_fit(profile));
  const Formula blocks_each =
      name.count("most blocks per multiprocessor", ceil_div(profile.grid_size, multiprocessors));
  profile.warp_use = name.share("use of the warps", profile.block_size / threads);
  profile.occupancy =
      name.share("occupancy", min(resident, blocks_each) * threads / gpu.threads_per_multiprocessor);
  profile.waves = name.count("waves", profile.grid_size / (resident * multiprocessors));
  profile.wave_use =
      name.share("use of the multiprocessors", profile.grid_size / (blocks_each * multiprocessors));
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
    profiles[s].registers = Namer(sites[s]).count("registers", profiles[s].registers + kSpareRegisters);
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
