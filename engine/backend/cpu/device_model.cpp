#include "engine/backend/cpu/rules.h"

namespace runnel::cpu {
namespace {

constexpr int kLineBytes = 64;
/// Beyond this, compile time grows and the kernel gains nothing.
constexpr int kMaxUnrolled = 128;
constexpr int64_t kMaxLocalBytes = int64_t{8} << 20;

// Cycles, and bytes a cycle for one core, typical of recent server cores.
constexpr double kArithmeticLatency = 4;
constexpr double kLoopStep = 0.5;
constexpr double kLoopEntry = 6;
constexpr double kTaskStart = 40;
constexpr double kRegionStart = 1500;
constexpr std::array<double, kCacheLevels> kRefillBytes{32, 16, 6};

/// Two resources that work at once: the slower sets the pace, and the other still gets in its way a little.
Formula overlapped(const Formula& a, const Formula& b) {
  constexpr double kInterference = 0.2;
  if (a.is(0) || b.is(0)) return a + b;
  return max(a, b) * (1 - kInterference) + (a + b) * kInterference;
}

/// The cost of one vector access, in contiguous ones: shuffles up to a stride of 2, and then lane by lane.
Formula vector_pieces(const Site& site, const Footprint& footprint, bool stores) {
  const size_t after = site.depth_after(of_kind(LoopKind::Vector));
  if (after == 0 || site.store->instruction != nullptr || !footprint.depends_on(after - 1)) return 1;
  const Formula stride = footprint.stride(after - 1);
  return select(less(stride, 2.5), stride, site.loops[after - 1].counter.extent * (stores ? 0.5 : 1.5));
}

/// Each thread takes one stretch of the fused parallel loop, so the outermost one with work parts them.
Formula thread_stretch(const Site& site, const Footprint& footprint, int threads) {
  Formula elements = footprint.elements(0);
  for (size_t loop = site.loops.size(); loop-- > 0;) {
    if (site.loops[loop].kind != LoopKind::Parallel) continue;
    const Formula& extent = site.loops[loop].counter.extent;
    elements = select(less(1.5, extent), footprint.stride(loop) * max(extent / threads, 1), elements);
  }
  return elements;
}

void profile_access(const Site& site, const Footprint& footprint, const Target& target, bool stores,
                    AccessProfile& profile) {
  profile.pieces = vector_pieces(site, footprint, stores);
  profile.inner_run_bytes =
      footprint.run_elements(std::max<size_t>(site.tile_depth(), 1) - 1) * footprint.element_bytes();
  profile.item_run_bytes = footprint.run_elements(site.work_item_depth()) * footprint.element_bytes();
  if (profile.scope != Scope::Local)
    profile.thread_run_bytes =
        thread_stretch(site, footprint, target.cpu.threads) * footprint.element_bytes();
}

/// The busiest thread runs its share of whole tiles, or, if tails even things out, at most one tile extra.
void profile_threads(const LoopNest& /*nest*/, const std::vector<Site>& sites, const Target& target,
                     std::vector<StatementProfile>& profiles) {
  const int threads = target.cpu.threads;
  const Formula even = 1.0 / threads;
  for (size_t s = 0; s < sites.size(); ++s) {
    StatementProfile& profile = profiles[s];
    Formula tile_share = 1;
    for (const SiteLoop& loop : sites[s].loops) {
      if (loop.kind == LoopKind::Parallel) tile_share *= min(loop.counter.stride / loop.counter.length, 1);
    }
    profile.parallel_extent = sites[s].extent(of_kind(LoopKind::Parallel));
    const Formula busiest =
        min(ceil_div(profile.parallel_extent, threads) * tile_share, even + tile_share * (1 - even));
    profile.parallel_balance = even / busiest;
    profile.lane_use = sites[s].trips(of_kind(LoopKind::Vector)) / target.isa().lanes;
    profile.registers += 1;  // For the operand that is just passing through.
  }
}

std::vector<Constraint> limits(const StatementProfile& s, const Target& target) {
  return {{"unrolled statements", s.unrolled_extent, kMaxUnrolled},
          {"vector registers", s.registers, target.isa().registers},
          {"scratch bytes", s.local_bytes, kMaxLocalBytes}};
}

Cycles cycles_of(const StatementProfile& s, const Target& target) {
  const CpuFacts& facts = target.cpu;
  // A store takes two slots, and a bounds check one more.
  Formula memory_slots = 0;
  for (const AccessProfile& access : s.accesses) {
    const double weight = (&access == &s.accesses.front() ? 2 : 1) + (access.checked ? 1 : 0);
    memory_slots += access.instructions * access.pieces * weight;
  }
  Formula core = s.instructions * (s.operations.issue_slots() / facts.vector_pipes);
  // An accumulator takes its next term only once the last has arrived, so few of them leave the pipes idle.
  if (s.reduces) core = max(core, s.instructions / s.accumulators * kArithmeticLatency);
  core =
      overlapped(core, memory_slots / facts.vector_pipes) + s.steps * kLoopStep + s.loop_entries * kLoopEntry;
  Formula refill = 0;
  for (size_t level = 0; level < kCacheLevels; ++level) refill += s.traffic[level] / kRefillBytes[level];
  // The kernel ends with its busiest thread, so an uneven split counts as fewer threads.
  const Formula working = s.parallel_balance * facts.threads;
  return {(overlapped(core, refill) + s.parallel_extent * kTaskStart) / working, core / working,
          refill / working};
}

std::vector<Cycles> cycles(const NestProfile& profile, const Target& target) {
  std::vector<Cycles> parts;
  parts.reserve(profile.statements.size());
  for (const StatementProfile& statement : profile.statements) parts.push_back(cycles_of(statement, target));
  return parts;
}

}  // namespace

DeviceModel device_model() {
  const auto cache_bytes = [](const Target& target) {
    return std::array{target.cpu.l1_bytes, target.cpu.l2_bytes, target.cpu.l3_bytes};
  };
  return {kLineBytes, cache_bytes, profile_access, profile_threads, limits, cycles, kRegionStart, causes()};
}

}  // namespace runnel::cpu
