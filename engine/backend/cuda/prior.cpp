// A kernel's time from first principles. Each statement takes some cycles of six resources, which work at the
// same time. The kernel takes the root of the sum of their squares: the busiest sets the pace, and the others
// still get in its way.

#include <algorithm>

#include "engine/backend/cuda/device_model.h"

namespace runnel::gpu {
namespace {

// docs/gpu-model.md says which timings these were fitted to. Times are in cycles.
constexpr double kOtherInstructionCycles = 0.3;
constexpr double kLoopInstructions = 3;
/// What each pass of a cooperative loop spends on its first addresses, and a warp on its shuffles.
constexpr double kPassInstructions = 12;
constexpr double kFoldInstructions = 10;
constexpr double kRequestCycles = 1.35;
constexpr double kL2BytesInCycle = 49;
/// What a byte costs more if at most half of its cache line is used.
constexpr double kPartLineCost = 0.12;
constexpr double kSpillCost = 3;

constexpr double kBlockLatency = 1000;
constexpr double kGlobalLatency = 200;
constexpr double kSharedLatency = 7.5;
constexpr double kMatrixLatency = 7.5;
constexpr double kFoldLatency = 130;
/// The loads of a cooperative loop overlap, so most of their latency is paid once for each pass.
constexpr double kFetchLatency = 8;
constexpr double kPassLatency = 110;
/// The wait for a fetch is divided by one more than this for each panel that it is ahead.
constexpr double kPipelineGain = 2;

/// The float16 multiply-adds of a warp's square. Other types take as long for theirs.
constexpr double kSquareTerms = 16 * 16 * 16;
/// Hopper reaches more only by `wgmma`.
constexpr int kMaxMatrixRate = 1300;

enum Resource : uint8_t { kIssue, kTensorCores, kLoadUnit, kL2, kWaiting, kMainMemory, kResources };
using Uses = std::array<Formula, kResources>;

Formula line_cost(const AccessProfile& access) {
  return 1 + (min(access.requests * kSectorsInLine / access.pieces, 2) - 1) * kPartLineCost;
}

/// Blocks that run together fetch what they share once.
Formula memory_bytes(const StatementProfile& s, const AccessProfile& access) {
  return min(access.traffic[2], s.grid_size * access.item_bytes / access.sharers);
}

/// Those of the busiest multiprocessor, but for main memory, which all share.
Uses uses_of(const StatementProfile& s, const Target& target, bool ends_kernel) {
  const GpuFacts& gpu = target.gpu;
  const bool is_cooperative = !s.cooperative_passes.is(0);
  const Formula unrolled = s.unrolled_extent * s.compiler_unroll;
  const Formula in_view = 1 / (s.panels_ahead * kPipelineGain + 1);
  const Formula blocks = s.grid_size / (s.wave_use * gpu.multiprocessors);
  Uses uses;

  // For one execution in one warp: its other instructions, its turns at the load unit, and its wait.
  Formula others = (is_cooperative ? 1 : kLoopInstructions / unrolled) * s.looping;
  Formula turns = 0, wait = 0;
  const bool stages = is_cooperative && s.accesses.front().scope == Scope::Shared;
  bool fetches = false;
  for (const AccessProfile& access : s.accesses) {
    if (access.scope == Scope::Register) continue;
    const Formula share = access.instructions / s.instructions;
    const bool loads = &access != &s.accesses.front();
    others += share * (access.checked ? 2 : 1);
    if (!is_global(access.scope)) {
      // A pipeline's copies go past the load unit. Turing's is half as wide as the others'.
      if (s.panels_ahead.is(0)) turns += share * access.pieces * (gpu.architecture == 75 ? 2 : 1);
      if (loads) wait += share * kSharedLatency / sqrt(s.compiler_unroll);
      continue;
    }
    turns += share * access.requests * kRequestCycles;
    uses[kL2] += blocks * access.item_bytes * line_cost(access) / kL2BytesInCycle;
    uses[kMainMemory] +=
        memory_bytes(s, access) * line_cost(access) / (gpu.bandwidth_gb_s / target.clock_ghz);
    if (!loads) continue;
    fetches = true;
    wait += share *
            (stages ? kFetchLatency * in_view / sqrt(s.compiler_unroll) : kGlobalLatency / sqrt(unrolled));
  }

  // The same for one pass. Several warps fold a second time, through shared memory and two barriers.
  const Formula folds = min(s.fold_warps, 2);
  const Formula pass_others = (folds * kFoldInstructions + s.fold_warps + kPassInstructions) * s.looping;
  const Formula pass_wait = folds * kFoldLatency + (fetches && stages ? in_view * kPassLatency : 0);

  const Formula warps = blocks * s.block_size / (s.warp_use * kWarpSize);
  const Formula executions = s.thread_instructions * warps;
  const double operations = s.instruction == nullptr ? s.operations.issue_slots() : 0;
  if (s.instruction != nullptr) {
    uses[kTensorCores] = executions * (kSquareTerms / std::min(gpu.matrix_rate(), kMaxMatrixRate));
    others += 2 * s.looping;
    wait += kMatrixLatency;
  }
  uses[kIssue] = executions *
                 (others * kOtherInstructionCycles + operations * kWarpSize / gpu.cores_per_multiprocessor());
  uses[kIssue] += s.cooperative_passes * warps * pass_others * kOtherInstructionCycles;
  uses[kLoadUnit] = executions * turns;
  const Formula block_wait = s.thread_instructions * (others + operations + wait) +
                             s.cooperative_passes * (pass_others + pass_wait) +
                             (ends_kernel ? kBlockLatency : 0);
  uses[kWaiting] = ceil_div(s.grid_size, s.resident_blocks * gpu.multiprocessors) * block_wait * s.waiting;
  return uses;
}

}  // namespace

Formula memory_bytes(const StatementProfile& s) {
  Formula bytes = 0;
  for (const AccessProfile& access : s.accesses)
    bytes += is_global(access.scope) ? memory_bytes(s, access) : 0;
  return bytes;
}

std::vector<Cycles> cycles(const NestProfile& profile, const Target& target) {
  const std::vector<StatementProfile>& statements = profile.statements;
  std::vector<Uses> uses, kernels(profile.regions);
  for (size_t s = 0; s < statements.size(); ++s) {
    const size_t region = statements[s].region;
    uses.push_back(
        uses_of(statements[s], target, s + 1 == statements.size() || statements[s + 1].region != region));
    for (size_t r = 0; r < kResources; ++r) kernels[region][r] += uses[s][r];
  }
  // A statement gets its share of each square.
  std::vector<Cycles> parts;
  for (size_t s = 0; s < statements.size(); ++s) {
    const Uses& kernel = kernels[statements[s].region];
    Formula squares = 1, own = 0;
    for (size_t r = 0; r < kResources; ++r) {
      squares += kernel[r] * kernel[r];
      own += r == kMainMemory ? 0 : uses[s][r] * kernel[r];
    }
    const Formula scale =
        (statements[s].spilled_registers / statements[s].kernel_registers * kSpillCost + 1) / sqrt(squares);
    parts.push_back(
        {(own + uses[s][kMainMemory] * kernel[kMainMemory]) * scale, own * scale, uses[s][kMainMemory]});
  }
  return parts;
}

}  // namespace runnel::gpu
