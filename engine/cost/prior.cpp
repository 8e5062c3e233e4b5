#include "engine/cost/prior.h"

namespace runnel {
namespace {

/// Two resources that work at once: the slower sets the pace, and the other still gets in its way a little.
Formula overlapped(const Formula& a, const Formula& b) {
  constexpr double kInterference = 0.2;
  if (a.is(0) || b.is(0)) return a + b;
  return max(a, b) * (1 - kInterference) + (a + b) * kInterference;
}

namespace cpu {

// Cycles, and bytes a cycle for one core, typical of recent server cores.
constexpr double kArithmeticLatency = 4;
constexpr double kLoopStep = 0.5;
constexpr double kLoopEntry = 6;
constexpr double kTaskStart = 40;
constexpr double kRegionStart = 1500;
constexpr std::array<double, kCacheLevels> kRefillBytes{32, 16, 6};

Formula statement_cycles(const StatementProfile& s, const CpuFacts& facts) {
  Formula memory_slots = 0;
  for (const AccessProfile& access : s.accesses) {
    const double weight = (&access == &s.accesses.front() ? 2 : 1) + (access.checked ? 1 : 0);
    memory_slots += access.instructions * access.pieces * weight;
  }
  Formula core = s.instructions * (s.operations.issue_slots() / facts.vector_pipes);
  if (s.reduces) core = max(core, s.instructions / s.accumulators * kArithmeticLatency);
  core =
      overlapped(core, memory_slots / facts.vector_pipes) + s.steps * kLoopStep + s.loop_entries * kLoopEntry;
  Formula refill = 0;
  for (size_t level = 0; level < kCacheLevels; ++level) refill += s.traffic[level] / kRefillBytes[level];
  return (overlapped(core, refill) + s.parallel_extent * kTaskStart) / (s.parallel_balance * facts.threads);
}

}  // namespace cpu

namespace gpu {

constexpr double kLaunchCycles = 4000;
constexpr double kSectorCycles = 1;
/// The occupancy at which half of the latency is hidden, for a thread with one independent chain.
constexpr double kHalfHidingOccupancy = 0.25;

Formula statement_cycles(const StatementProfile& s, const Target& target) {
  const GpuFacts& facts = target.gpu;
  Formula memory_cycles = 0;
  for (const AccessProfile& access : s.accesses) {
    memory_cycles += access.instructions / kWarpSize * access.pieces * kSectorCycles;
  }
  const Formula arithmetic =
      (s.instructions * s.operations.issue_slots() + s.steps * 2) / facts.cores_per_multiprocessor();
  const Formula hiding = s.occupancy * sqrt(s.accumulators);
  const Formula efficiency = s.warp_use * s.wave_use * hiding / (hiding + kHalfHidingOccupancy);
  const Formula core = overlapped(arithmetic, memory_cycles) / (efficiency * facts.multiprocessors);
  return overlapped(core, s.traffic[1] / (facts.bandwidth_gb_s / target.clock_ghz));
}

}  // namespace gpu
}  // namespace

Formula prior_latency_ms(const NestProfile& profile, const Target& target) {
  Formula cycles =
      static_cast<double>(profile.regions) * (target.is_gpu() ? gpu::kLaunchCycles : cpu::kRegionStart);
  for (const StatementProfile& statement : profile.statements) {
    cycles += target.is_gpu() ? gpu::statement_cycles(statement, target)
                              : cpu::statement_cycles(statement, target.cpu);
  }
  return cycles / (target.clock_ghz * 1e6);
}

}  // namespace runnel
