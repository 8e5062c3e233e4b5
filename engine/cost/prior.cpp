#include "engine/cost/prior.h"

namespace runnel {
namespace {

/// Two resources that work at once: the slower sets the pace, and the other still gets in its way a little.
Formula overlapped(const Formula& a, const Formula& b) {
  constexpr double kInterference = 0.2;
  if (a.is(0) || b.is(0)) return a + b;
  return max(a, b) * (1 - kInterference) + (a + b) * kInterference;
}

/// A statement's time, and what its two resources would each take alone.
struct Cycles {
  Formula total, core, refill;
};

namespace cpu {

// Cycles, and bytes a cycle for one core, typical of recent server cores.
constexpr double kArithmeticLatency = 4;
constexpr double kLoopStep = 0.5;
constexpr double kLoopEntry = 6;
constexpr double kTaskStart = 40;
constexpr double kRegionStart = 1500;
constexpr std::array<double, kCacheLevels> kRefillBytes{32, 16, 6};

Cycles statement_cycles(const StatementProfile& s, const CpuFacts& facts) {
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
  const Formula working = s.parallel_balance * facts.threads;
  return {(overlapped(core, refill) + s.parallel_extent * kTaskStart) / working, core / working,
          refill / working};
}

}  // namespace cpu

namespace gpu {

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

// A multiprocessor is bound by the work of all its warps, or by the wait of any one of them.
Cycles statement_cycles(const StatementProfile& s, const Target& target) {
  const GpuFacts& facts = target.gpu;
  const Formula overhead = s.cooperative_passes.is(0)
                               ? kLoopInstructions / (s.unrolled_extent * s.compiler_unroll)
                               : Formula(kUnpackInstructions);
  Formula issued = overhead + s.operations.issue_slots();
  Formula memory = 0;
  Formula waited = 0;
  const double global_latency = s.cooperative_passes.is(0) ? kGlobalLatency : kFetchLatency;
  for (const AccessProfile& access : s.accesses) {
    const Formula share = access.instructions / s.instructions;
    issued += share;
    memory += share * access.pieces * (access.is_global() ? kSectorCycles : 1);
    if (&access == &s.accesses.front()) continue;
    waited += share * (access.is_global() ? global_latency : kSharedLatency) / sqrt(s.compiler_unroll);
  }
  const Formula warps =
      s.grid_size * s.block_size / (s.warp_use * s.wave_use * (kWarpSize * facts.multiprocessors));
  const Formula throughput =
      warps *
      overlapped(issued * (static_cast<double>(kWarpSize) / facts.cores_per_multiprocessor()), memory);
  const Formula latency = (issued * kIssueLatency + waited) * max(s.waves, 1);
  const Formula core =
      s.thread_instructions * overlapped(throughput, latency) +
      s.cooperative_passes * max(s.waves, 1) * (kPassLatency * (s.pipelined ? kPipelinedShare : 1));
  const Formula refill = s.traffic[1] / (facts.bandwidth_gb_s / target.clock_ghz);
  return {overlapped(core, refill), core, refill};
}

}  // namespace gpu
}  // namespace

Formula apply_prior(NestProfile& profile, const Target& target) {
  Formula total =
      static_cast<double>(profile.regions) * (target.is_gpu() ? gpu::kLaunchCycles : cpu::kRegionStart);
  std::vector<Cycles> parts;
  for (const StatementProfile& statement : profile.statements) {
    parts.push_back(target.is_gpu() ? gpu::statement_cycles(statement, target)
                                    : cpu::statement_cycles(statement, target.cpu));
    total += parts.back().total;
  }
  for (size_t s = 0; s < parts.size(); ++s) {
    profile.statements[s].time_share = parts[s].total / total;
    profile.statements[s].core_share = parts[s].core / total;
    profile.statements[s].refill_share = parts[s].refill / total;
  }
  return total / (target.clock_ghz * 1e6);
}

}  // namespace runnel
