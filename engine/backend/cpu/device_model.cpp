#include "engine/backend/cpu/rules.h"
#include "engine/features/naming.h"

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
constexpr std::array<const char*, kCacheLevels> kRefillSources{"L2", "L3", "memory"};

/// Two resources that work at once: the slower sets the pace, and the other still gets in its way a little.
Formula overlapped(const Formula& a, const Formula& b) {
  constexpr double kInterference = 0.2;
  if (a.is(0) || b.is(0)) return a + b;
  return max(a, b) * (1 - kInterference) + (a + b) * kInterference;
}

/// The cost of one vector access, in contiguous ones: shuffles up to a stride of 2, and then lane by lane.
Formula vector_pieces(const Site& site, const Footprint& footprint, bool stores) {
  const size_t after = site.depth_after(of_kind(LoopKind::Vector));
  if (after == 0 || site.store->instruction != nullptr || !footprint.depends_on(after - 1) ||
      footprint.shuffles(after - 1))
    return 1;
  const Namer name = Namer(site).at(site.loops[after - 1]);
  const std::string& buffer = footprint.buffer().name;
  const Formula stride = name.count({"stride of {} in a vector", buffer}, footprint.stride(after - 1));
  const Formula by_lanes = site.loops[after - 1].counter.extent * (stores ? 0.5 : 1.5);
  return name.count({"pieces per vector of {}", buffer}, select(less(stride, 2.5), stride, by_lanes));
}

/// Each thread takes one stretch of the fused parallel loop, so the outermost one with work parts them.
Formula thread_stretch(const Site& site, const Footprint& footprint, int threads) {
  Formula elements = footprint.elements(0);
  for (size_t loop = site.loops.size(); loop-- > 0;) {
    if (site.loops[loop].kind != LoopKind::Parallel) continue;
    const Namer name = Namer(site).at(site.loops[loop]);
    const Formula extent = name.extent(site.loops[loop]);
    const Formula stretch = footprint.stride(loop) * max(extent / threads, 1);
    elements = name.count(
        {"a thread's stretch of {} from {} on", footprint.buffer().name, site.loops[loop].counter.var},
        select(less(1.5, extent), stretch, elements));
  }
  return elements;
}

void profile_access(const Site& site, const Footprint& footprint, const Target& target, bool stores,
                    AccessProfile& profile) {
  const auto run_of = [&](const char* words, const Formula& elements) {
    return Namer(site).bytes({words, profile.buffer}, elements * footprint.element_bytes());
  };
  const size_t inner_loop = std::max<size_t>(site.tile_depth(), 1) - 1;
  profile.pieces = vector_pieces(site, footprint, stores);
  profile.inner_run_bytes =
      run_of("adjacent bytes of {} in the inner loop", footprint.run_elements(inner_loop));
  profile.item_run_bytes =
      run_of("adjacent bytes of {} in a work item", footprint.run_elements(site.work_item_depth()));
  if (profile.scope != Scope::Local)
    profile.thread_run_bytes =
        run_of("bytes of {} between threads", thread_stretch(site, footprint, target.cpu.threads));
}

/// The busiest thread runs its share of whole tiles, or, if tails even things out, at most one tile extra.
void profile_threads(const LoopNest& /*nest*/, const std::vector<Site>& sites, const Target& target,
                     std::vector<StatementProfile>& profiles) {
  const Formula threads = Namer().count("threads", target.cpu.threads);
  const Formula even = Namer().share("even share", 1 / threads);
  for (size_t s = 0; s < sites.size(); ++s) {
    const Site& site = sites[s];
    StatementProfile& profile = profiles[s];
    const Namer name(site);
    const size_t item_depth = site.work_item_depth();
    const Namer parallel = item_depth == 0 ? name : name.at(site.loops[item_depth - 1]);
    Formula tile_share = 1;
    for (const SiteLoop& loop : site.loops) {
      if (loop.kind != LoopKind::Parallel) continue;
      tile_share *= name.at(loop).share({"share of one {} step", loop.counter.var},
                                        min(loop.counter.stride / loop.counter.length, 1));
    }
    tile_share = parallel.share("share of a work item", tile_share);
    profile.parallel_extent = parallel.count("work items", site.extent(of_kind(LoopKind::Parallel)));
    const Formula busiest = parallel.share(
        "busiest thread's share",
        min(ceil_div(profile.parallel_extent, threads) * tile_share, even + tile_share * (1 - even)));
    profile.parallel_balance = parallel.share("balance", even / busiest);
    profile.lane_use =
        name.share("use of the lanes", site.trips(of_kind(LoopKind::Vector)) / target.isa().lanes);
    // One more is for the operand that is just passing through.
    profile.registers = name.count("registers", profile.registers + 1);
  }
}

std::vector<Constraint> limits(const StatementProfile& s, const Target& target) {
  return {{"unrolled statements", s.unrolled_extent, kMaxUnrolled},
          {"vector registers", s.registers, target.isa().registers},
          {"scratch bytes", s.local_bytes, kMaxLocalBytes}};
}

/// What the statement's instructions take if nothing misses a cache, summed over all threads.
Formula core_cycles(const StatementProfile& s, const CpuFacts& facts) {
  const Namer name(s.label);
  // A store takes two slots, and a bounds check one more.
  Formula memory_slots = 0;
  for (const AccessProfile& access : s.accesses) {
    const double weight = (&access == &s.accesses.front() ? 2 : 1) + (access.checked ? 1 : 0);
    memory_slots += access.instructions * access.pieces * weight;
  }
  const Formula pipes = Namer().count("vector pipes", facts.vector_pipes);
  // Adders take two additions for each multiply-add, since the statements around leave them idle.
  const double free_adds = facts.has_adders ? std::min(s.operations.adds, 2 * s.operations.multiply_adds) : 0;
  const Formula slots = name.count("slots per instruction", s.operations.issue_slots() - free_adds);
  Formula compute = name.cycles("arithmetic time", s.instructions * (slots / pipes));
  // An accumulator takes its next term only once the last has arrived, so few of them leave the pipes idle.
  if (s.reduces) {
    const Formula latency = Namer().cycles("latency of an addition", kArithmeticLatency);
    compute =
        name.cycles("compute time",
                    max(compute, name.cycles("wait for sums", s.instructions / s.accumulators * latency)));
  }
  const Formula accesses = name.cycles("load and store time", memory_slots / pipes);
  const Formula stepping = name.cycles("loop step time", s.steps * kLoopStep);
  const Formula starting = name.cycles("loop start time", s.loop_entries * kLoopEntry);
  return name.cycles("core time", overlapped(compute, accesses) + stepping + starting);
}

Formula refill_cycles(const StatementProfile& s) {
  const Namer name(s.label);
  Formula refill = 0;
  for (size_t level = 0; level < kCacheLevels; ++level) {
    const Formula rate =
        Namer().bytes({"bytes per cycle from {}", kRefillSources[level]}, kRefillBytes[level]);
    refill += name.cycles({"refill time from {}", kRefillSources[level]}, s.traffic[level] / rate);
  }
  return name.cycles("refill time", refill);
}

Cycles cycles_of(const StatementProfile& s, const Target& target) {
  const Namer name(s.label);
  const Formula core = core_cycles(s, target.cpu);
  const Formula refill = refill_cycles(s);
  const Formula starts = name.cycles("work item start time", s.parallel_extent * kTaskStart);
  // The kernel ends with its busiest thread, so an uneven split counts as fewer threads.
  const Formula threads = Namer().count("threads", target.cpu.threads);
  const Formula working = name.count("working threads", s.parallel_balance * threads);
  return {name.cycles("time", (overlapped(core, refill) + starts) / working), core / working,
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
