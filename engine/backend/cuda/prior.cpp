// A kernel's time from first principles. Each statement takes some cycles of six resources, which work at the
// same time. The kernel takes the root of the sum of their squares: the busiest sets the pace, and the others
// still get in its way.

#include <algorithm>
#include <utility>

#include "engine/backend/cuda/device_model.h"
#include "engine/features/naming.h"

namespace runnel::gpu {
namespace {

// docs/gpu-model.md says which timings these were fitted to. Times are in cycles.
constexpr double kOtherInstructionCycles = 0.3;
constexpr double kLoopInstructions = 3;
/// What each pass of a cooperative loop spends on its first addresses, and a warp on its shuffles.
constexpr double kPassInstructions = 12;
constexpr double kFoldInstructions = 10;
/// What a byte costs more if at most half of its cache line is used.
constexpr double kPartLineCost = 0.12;
constexpr double kSpillCost = 3;

constexpr double kGlobalLatency = 200;
constexpr double kSharedLatency = 7.5;
constexpr double kMatrixLatency = 7.5;
constexpr double kFoldLatency = 130;
/// The wait for a fetch is divided by one more than this for each panel that it is ahead.
constexpr double kPipelineGain = 2;

/// The way to global memory, which differs most between generations.
struct MemoryPath {
  double request_cycles, l2_bytes_in_cycle;
  /// The loads of a cooperative loop overlap, so most of their latency is paid once for each pass.
  double fetch_latency, pass_latency;
  double block_latency;
};

MemoryPath path_of(const GpuFacts& gpu) {
  return gpu.architecture == 90 ? MemoryPath{1, 55, 115, 480, 1350} : MemoryPath{1.35, 49, 8, 110, 1000};
}

/// The float16 multiply-adds of a warp's square. Other types take as long for theirs.
constexpr double kSquareTerms = 16 * 16 * 16;
/// Hopper reaches more only by `wgmma`.
constexpr int kMaxMatrixRate = 1300;

enum Resource : uint8_t { kIssue, kTensorCores, kLoadUnit, kL2, kWaiting, kMainMemory, kResources };
using Uses = std::array<Formula, kResources>;

constexpr std::array<const char*, kResources> kUseNames{"issue time", "tensor core time", "load unit time",
                                                        "L2 time",    "waiting time",     "main memory time"};

Formula line_cost(const AccessProfile& access) {
  return 1 + (min(access.requests * kSectorsInLine / access.pieces, 2) - 1) * kPartLineCost;
}

/// Blocks that run together fetch what they share once.
Formula memory_bytes(const StatementProfile& s, const AccessProfile& access) {
  return Namer(s.label).bytes({"main memory bytes of {}", access.buffer},
                              min(access.traffic[2], s.grid_size * access.item_bytes / access.sharers));
}

/// What one execution takes in one warp, or one pass of a cooperative loop, beside its arithmetic.
struct Overhead {
  Formula others;  ///< Instructions.
  Formula wait{};
  Formula turns{};  ///< At the load unit.
};

/// Whether the statement copies into shared memory.
bool is_staging(const StatementProfile& s) {
  return !s.cooperative_passes.is(0) && s.accesses.front().scope == Scope::Shared;
}

Formula unhidden_share(const StatementProfile& s) {
  return Namer(s.label).share("share of a fetch not hidden", 1 / (s.panels_ahead * kPipelineGain + 1));
}

Overhead execution_overhead(const StatementProfile& s, const GpuFacts& gpu) {
  const Namer name(s.label);
  const Formula unrolled = name.count("executions laid out together", s.unrolled_extent * s.compiler_unroll);
  Formula others = (s.cooperative_passes.is(0) ? kLoopInstructions / unrolled : 1) * s.looping;
  Formula turns = 0, wait = 0;
  for (const AccessProfile& access : s.accesses) {
    if (access.scope == Scope::Register) continue;
    const Formula share =
        name.count({"accesses to {} per execution", access.buffer}, access.instructions / s.instructions);
    const Phrase wait_name{"wait for {} per execution", access.buffer};
    const bool loads = &access != &s.accesses.front();
    others += share * (access.checked ? 2 : 1);
    if (!is_global(access.scope)) {
      // A pipeline's copies go past the load unit. Turing's is half as wide as the others'.
      if (s.panels_ahead.is(0)) turns += share * access.pieces * (gpu.architecture == 75 ? 2 : 1);
      if (loads) wait += name.cycles(wait_name, share * kSharedLatency / sqrt(s.compiler_unroll));
      continue;
    }
    turns += share * access.requests * path_of(gpu).request_cycles;
    if (!loads) continue;
    const Formula latency = is_staging(s)
                                ? path_of(gpu).fetch_latency * unhidden_share(s) / sqrt(s.compiler_unroll)
                                : kGlobalLatency / sqrt(unrolled);
    wait += name.cycles(wait_name, share * latency);
  }
  if (s.instruction != nullptr) {
    others += 2 * s.looping;
    wait += kMatrixLatency;
  }
  return {name.count("other instructions per execution", others), name.cycles("wait per execution", wait),
          name.cycles("load unit time per execution", turns)};
}

/// Several warps fold a second time, through shared memory and two barriers.
Overhead pass_overhead(const StatementProfile& s, const GpuFacts& gpu) {
  const Namer name(s.label);
  const bool fetches =
      std::ranges::any_of(std::span(s.accesses).subspan(1), is_global, &AccessProfile::scope);
  const Formula folds = name.count("folds per pass", min(s.fold_warps, 2));
  const Formula others = (folds * kFoldInstructions + s.fold_warps + kPassInstructions) * s.looping;
  const Formula wait =
      folds * kFoldLatency + (fetches && is_staging(s) ? unhidden_share(s) * path_of(gpu).pass_latency : 0);
  return {name.count("other instructions per pass", others), name.cycles("wait per pass", wait)};
}

void add_transfers(const StatementProfile& s, const Target& target, const Formula& blocks, Uses& uses) {
  const Namer name(s.label);
  const Formula l2_rate = Namer().bytes("bytes per cycle from L2", path_of(target.gpu).l2_bytes_in_cycle);
  const Formula memory_rate =
      Namer().bytes("bytes per cycle from memory", target.gpu.bandwidth_gb_s / target.clock_ghz);
  for (const AccessProfile& access : s.accesses) {
    if (!is_global(access.scope)) continue;
    const Formula cost = name.ratio({"cost of part lines of {}", access.buffer}, line_cost(access));
    uses[kL2] += name.cycles({"L2 time of {}", access.buffer}, blocks * access.item_bytes * cost / l2_rate);
    uses[kMainMemory] +=
        name.cycles({"main memory time of {}", access.buffer}, memory_bytes(s, access) * cost / memory_rate);
  }
}

/// The cycles of its arithmetic alone, if all multiprocessors shared that evenly.
Formula plain_arithmetic(const StatementProfile& s, const GpuFacts& gpu) {
  return s.instruction != nullptr ? 0 : s.executions * (s.operations.issue_slots() / gpu.lanes());
}

/// Those of the busiest multiprocessor, but for main memory, which all share.
Uses uses_of(const StatementProfile& s, const Target& target, bool is_last) {
  const GpuFacts& gpu = target.gpu;
  const Namer name(s.label);
  const Formula multiprocessors = Namer().count("multiprocessors", gpu.multiprocessors);
  const Formula blocks = name.count("blocks on the busiest", s.grid_size / (s.wave_use * multiprocessors));
  const Formula warps = name.count("warps on the busiest", blocks * s.block_size / (s.warp_use * kWarpSize));
  const Formula executions = name.count("executions of those warps", s.thread_instructions * warps);
  const Formula operations =
      name.count("slots per execution", s.instruction == nullptr ? s.operations.issue_slots() : 0);
  const Overhead each = execution_overhead(s, gpu);
  const Overhead pass = pass_overhead(s, gpu);

  Uses uses;
  add_transfers(s, target, blocks, uses);
  if (s.instruction != nullptr)
    uses[kTensorCores] = executions * (kSquareTerms / std::min(gpu.matrix_rate(), kMaxMatrixRate));
  const Formula arithmetic =
      name.cycles("arithmetic time per execution", operations * kWarpSize / gpu.cores_per_multiprocessor());
  uses[kIssue] = executions * (each.others * kOtherInstructionCycles + arithmetic);
  uses[kIssue] += s.cooperative_passes * warps * pass.others * kOtherInstructionCycles;
  uses[kLoadUnit] = executions * each.turns;
  const Formula block_wait = s.thread_instructions * (each.others + operations + each.wait) +
                             s.cooperative_passes * (pass.others + pass.wait) +
                             (is_last ? Namer().cycles("latency of a block", path_of(gpu).block_latency) : 0);
  const Formula waves = name.count("whole waves", ceil_div(s.grid_size, s.resident_blocks * multiprocessors));
  uses[kWaiting] = waves * name.cycles("wait of a block", block_wait) * s.waiting;
  for (size_t r = 0; r < kResources; ++r) uses[r] = name.cycles(kUseNames[r], uses[r]);
  return uses;
}

/// The sums over a kernel's statements, and what they take together.
struct KernelTime {
  Uses uses;
  Formula combined;
};

KernelTime kernel_time(Uses sums, const std::string& owner) {
  const Namer name(owner);
  Formula squares = 1;
  for (size_t r = 0; r < kResources; ++r) {
    sums[r] = name.cycles(kUseNames[r], sums[r]);
    squares += sums[r] * sums[r];
  }
  return {sums, name.cycles("combined time", sqrt(squares))};
}

bool ends_kernel(const std::vector<StatementProfile>& statements, size_t s) {
  return s + 1 == statements.size() || statements[s + 1].region != statements[s].region;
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
  std::vector<Uses> uses, sums(profile.regions);
  std::vector<KernelTime> kernels(profile.regions);
  for (size_t s = 0; s < statements.size(); ++s) {
    const size_t region = statements[s].region;
    uses.push_back(uses_of(statements[s], target, ends_kernel(statements, s)));
    for (size_t r = 0; r < kResources; ++r) sums[region][r] += uses[s][r];
    if (ends_kernel(statements, s))
      kernels[region] =
          kernel_time(sums[region], profile.regions == 1 ? "the kernel" : statements[s].label + "'s kernel");
  }
  // A statement gets its share of each square.
  std::vector<Cycles> parts;
  Formula arithmetic = 0;
  for (size_t s = 0; s < statements.size(); ++s) {
    const StatementProfile& statement = statements[s];
    const Namer name(statement.label);
    const auto& [kernel, combined] = kernels[statement.region];
    Formula own = 0;
    for (size_t r = 0; r < kResources; ++r) own += r == kMainMemory ? 0 : uses[s][r] * kernel[r];
    const Formula spills = name.ratio(
        "cost of spills", statement.spilled_registers / statement.kernel_registers * kSpillCost + 1);
    const Formula scale = spills / combined;
    const Formula total = name.cycles("time", (own + uses[s][kMainMemory] * kernel[kMainMemory]) * scale);
    parts.push_back({total, name.cycles("core time", own * scale), uses[s][kMainMemory]});
    arithmetic += plain_arithmetic(statement, target.gpu);
    if (!ends_kernel(statements, s)) continue;
    parts.back().least =
        max(max(std::exchange(arithmetic, 0), kernel[kTensorCores]), kernel[kMainMemory]) + kLaunchCycles;
  }
  return parts;
}

}  // namespace runnel::gpu
