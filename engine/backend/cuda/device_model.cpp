#include "engine/backend/cuda/rules.h"

namespace runnel::gpu {
namespace {

constexpr int kGpuSectorBytes = 32;
constexpr int64_t kFirstCacheBytes = int64_t{64} * 1024;
/// Beyond this, compile time grows and the kernel gains nothing.
constexpr int kMaxUnrolled = 1024;
/// Registers of a GPU thread that hold addresses and counters.
constexpr int kGpuFixedRegisters = 24;
/// What the driver adds to the shared memory of each block.
constexpr int kReservedSharedBytes = 1024;

// In cycles. They are rounded figures that rank A100 timings well; see docs/gpu.md.
constexpr double kLaunchCycles = 4000;
constexpr double kGlobalLatency = 100;
/// The loads of a cooperative loop overlap, so most of their latency is paid once for each pass.
constexpr double kFetchLatency = 16;
constexpr double kPassLatency = 150;
constexpr double kSharedLatency = 8;
constexpr double kIssueLatency = 2;

/// Index arithmetic for one element of a cooperative loop, and for one step of a serial loop.
constexpr double kUnpackInstructions = 2;
constexpr double kLoopInstructions = 3;
constexpr double kSectorCycles = 1.25;
/// The share of a pass's latency that double buffering leaves in view.
constexpr double kPipelinedShare = 0.4;

/// The greatest common divisor of a stride and the 32 banks.
Formula shared_factor(const Formula& stride) {
  Formula factor = 1;
  for (int power = 2; power <= kWarpSize; power *= 2) factor *= equal(mod(stride, power), 0) + 1;
  return factor;
}

/// For one warp's access: the passes through the banks of shared memory, or the sectors of global memory.
/// The warp covers the innermost 32 iterations of the loops that are spread over threads.
Formula warp_pieces(const Site& site, const Footprint& footprint, Scope scope) {
  constexpr int kInSector = kGpuSectorBytes / sizeof(float);
  Formula pieces = 1;
  Formula inside = 1;
  for (size_t loop = site.loops.size(); loop-- > 0;) {
    if (site.loops[loop].kind != LoopKind::Thread && site.loops[loop].kind != LoopKind::Cooperative) continue;
    const Formula& extent = site.loops[loop].counter.extent;
    const Formula in_warp = min(extent, max(kWarpSize / inside, 1));
    inside *= extent;
    if (!footprint.depends_on(loop)) continue;
    const Formula stride = footprint.stride(loop);
    pieces *= max(scope == Scope::Shared ? in_warp * shared_factor(stride) / kWarpSize
                                         : in_warp * min(stride, kInSector) / kInSector,
                  1);
  }
  return pieces;
}

/// Whether a GPU thread's accesses to shared memory come in aligned runs, which the compiler merges.
bool comes_in_vectors(const Site& site, const Footprint& footprint, Scope scope) {
  for (size_t loop = 0; scope == Scope::Shared && loop < site.loops.size(); ++loop) {
    const auto& [counter, kind] = site.loops[loop];
    if (kind == LoopKind::Unrolled && counter.extent.is(kGpuVectorWidth) && footprint.stride(loop).is(1))
      return true;
  }
  return false;
}

void profile_access(const Site& site, const Footprint& footprint, const Target& /*target*/, bool /*stores*/,
                    AccessProfile& profile) {
  profile.pieces = warp_pieces(site, footprint, profile.scope);
  if (!comes_in_vectors(site, footprint, profile.scope)) return;
  profile.width = kGpuVectorWidth;
  profile.instructions = profile.instructions / profile.width;
  profile.pieces = max(profile.pieces, 2);  // A warp is served half by half.
}

void profile_launch(const Site& site, const GpuFacts& gpu, const Formula& registers,
                    StatementProfile& profile) {
  profile.grid_size = extent_of(site.region->body, LoopKind::Block);
  profile.block_size = extent_of(site.region->body, LoopKind::Thread);
  const Formula padded_threads = ceil_div(profile.block_size, kWarpSize) * kWarpSize;
  // The blocks that fit a multiprocessor at once, by its threads, its registers and its shared memory.
  profile.room_for_blocks = {
      {"threads", floor_div(gpu.threads_per_multiprocessor, padded_threads)},
      {"the limit on blocks", gpu.blocks_per_multiprocessor},
      {"registers", floor_div(gpu.registers_per_multiprocessor, padded_threads * registers)}};
  if (!profile.shared_bytes.is(0)) {
    profile.room_for_blocks.emplace_back(
        "shared memory",
        floor_div(gpu.shared_bytes_per_multiprocessor, profile.shared_bytes + kReservedSharedBytes));
  }
  Formula resident = profile.room_for_blocks.front().second;
  for (const auto& [resource, blocks] : std::span(profile.room_for_blocks).subspan(1))
    resident = min(resident, blocks);
  resident = max(resident, 1);
  const Formula blocks_each = ceil_div(profile.grid_size, gpu.multiprocessors);
  profile.compiler_unroll = 1;
  for (const SiteLoop& loop : site.loops) {
    profile.compiler_unroll *= loop.counter.unroll;
    profile.pipelined |= loop.kind == LoopKind::Pipelined;
  }
  // A thread makes a whole trip of a cooperative loop even if few others join it.
  const size_t outside = site.depth_after(
      [](const SiteLoop& loop) { return !loop.in_registers() && loop.kind != LoopKind::Cooperative; });
  const Formula dealt = site.extent(of_kind(LoopKind::Cooperative));
  if (site.cooperative) profile.cooperative_passes = site.arrivals(outside) / profile.grid_size;
  profile.thread_instructions =
      site.cooperative
          ? profile.cooperative_passes * ceil_div(dealt, profile.block_size) * profile.unrolled_extent
          : profile.instructions / (profile.grid_size * profile.block_size);
  profile.warp_use = profile.block_size / padded_threads;
  profile.occupancy = min(resident, blocks_each) * padded_threads / gpu.threads_per_multiprocessor;
  profile.waves = profile.grid_size / (resident * gpu.multiprocessors);
  profile.wave_use = profile.grid_size / (blocks_each * gpu.multiprocessors);
}

/// A kernel has as many registers as its main loop needs.
void profile_threads(const std::vector<Site>& sites, const Target& target,
                     std::vector<StatementProfile>& profiles) {
  std::map<const Region*, Formula> registers;
  for (size_t s = 0; s < sites.size(); ++s) {
    profiles[s].registers += kGpuFixedRegisters;
    if ((profiles[s].reduces && !sites[s].cooperative) || !registers.contains(sites[s].region)) {
      registers[sites[s].region] = profiles[s].registers;
    }
  }
  for (size_t s = 0; s < sites.size(); ++s)
    profile_launch(sites[s], target.gpu, registers.at(sites[s].region), profiles[s]);
}

std::vector<Constraint> limits(const StatementProfile& s, const Target& target) {
  return {{"unrolled statements", s.unrolled_extent, kMaxUnrolled},
          {"threads in a block", s.block_size, kMaxBlockThreads},
          {"shared bytes", max(s.shared_bytes, 1), target.gpu.shared_bytes_per_block},
          {"registers of a thread", s.registers, kMaxThreadRegisters},
          {"registers of a block", s.registers * s.block_size, target.gpu.registers_per_multiprocessor}};
}

// A multiprocessor is bound by the work of all its warps, or by the wait of any one of them.
Cycles cycles(const StatementProfile& s, const Target& target) {
  const GpuFacts& facts = target.gpu;
  // For one execution in one thread: its instructions, its turns at the memory, and its wait for loads.
  const Formula overhead = s.cooperative_passes.is(0)
                               ? kLoopInstructions / (s.unrolled_extent * s.compiler_unroll)
                               : Formula(kUnpackInstructions);
  Formula issued = overhead * s.looping + s.operations.issue_slots();
  Formula memory = 0;
  Formula waited = 0;
  const double global_latency = s.cooperative_passes.is(0) ? kGlobalLatency : kFetchLatency;
  for (const AccessProfile& access : s.accesses) {
    const Formula share = access.instructions / s.instructions;
    issued += share;
    memory += share * access.pieces * (is_global(access.scope) ? kSectorCycles : 1);
    if (&access == &s.accesses.front()) continue;  // Nothing waits for a store.
    // Unrolled loads overlap, though far from perfectly.
    waited += share * (is_global(access.scope) ? global_latency : kSharedLatency) / sqrt(s.compiler_unroll);
  }
  // Those of the busiest multiprocessor, counting a partial warp as a whole one.
  const Formula warps =
      s.grid_size * s.block_size / (s.warp_use * s.wave_use * (kWarpSize * facts.multiprocessors));
  const Formula throughput =
      warps *
      overlapped(issued * (static_cast<double>(kWarpSize) / facts.cores_per_multiprocessor()), memory);
  const Formula latency = (issued * kIssueLatency + waited) * max(s.waves, 1) * s.waiting;
  const Formula core = s.thread_instructions * overlapped(throughput, latency) +
                       s.cooperative_passes * max(s.waves, 1) *
                           (s.waiting * kPassLatency * (s.pipelined ? kPipelinedShare : 1));
  const Formula refill = s.traffic[1] / (facts.bandwidth_gb_s / target.clock_ghz);
  return {overlapped(core, refill), core, refill};
}

}  // namespace

DeviceModel device_model() {
  const auto cache_bytes = [](const Target& target) {
    return std::array{kFirstCacheBytes, target.gpu.l2_bytes, target.gpu.l2_bytes};
  };
  return {kGpuSectorBytes, cache_bytes, profile_access, profile_threads,
          limits,          cycles,      kLaunchCycles,  causes()};
}

}  // namespace runnel::gpu
