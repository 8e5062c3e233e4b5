#include "engine/features/memory.h"

namespace runnel {
namespace {

constexpr int kCpuLineBytes = 64;
constexpr int kGpuSectorBytes = 32;
constexpr int64_t kGpuFirstCacheBytes = int64_t{64} * 1024;

/// The share of a working set that is evicted before it is used again: a half when it fills the cache.
Formula miss_share(const Formula& working_set, int64_t capacity) {
  const Formula ratio = working_set / capacity;
  const Formula steep = (ratio * ratio) * (ratio * ratio);
  return steep / (steep + 1);
}

/// The cost of one CPU vector access, in contiguous ones.
Formula vector_pieces(const Site& site, const Footprint& footprint, bool stores) {
  const size_t after = site.depth_after(of_kind(LoopKind::Vector));
  if (after == 0 || !footprint.depends_on(after - 1)) return 1;
  const Formula stride = footprint.stride(after - 1);
  return select(less(stride, 2.5), stride, site.loops[after - 1].counter.extent * (stores ? 0.5 : 1.5));
}

/// Each thread takes one stretch of the fused parallel loop, so the outermost one with work parts them.
Formula thread_run(const Site& site, const Footprint& footprint, int threads) {
  Formula run = footprint.elements(0);
  for (size_t loop = site.loops.size(); loop-- > 0;) {
    if (site.loops[loop].kind != LoopKind::Parallel) continue;
    const Formula& extent = site.loops[loop].counter.extent;
    run = select(less(1.5, extent), footprint.stride(loop) * max(extent / threads, 1), run);
  }
  return run;
}

/// The greatest common divisor of a stride and the 32 banks.
Formula shared_factor(const Formula& stride) {
  Formula factor = 1;
  for (int power = 2; power <= kWarpSize; power *= 2) factor *= equal(mod(stride, power), 0) + 1;
  return factor;
}

/// For one warp's access: the passes through the banks of shared memory, or the sectors of global memory.
/// The warp covers the innermost 32 iterations of the loops that are spread over threads.
Formula warp_pieces(const Site& site, const Footprint& footprint, Scope scope) {
  constexpr int kInSector = kGpuSectorBytes / kFloatBytes;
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
bool comes_in_runs(const Site& site, const Footprint& footprint, Scope scope) {
  for (size_t loop = 0; scope == Scope::Shared && loop < site.loops.size(); ++loop) {
    const auto& [counter, kind] = site.loops[loop];
    if (kind == LoopKind::Unrolled && counter.extent.is(kGpuRun) && footprint.stride(loop).is(1)) return true;
  }
  return false;
}

class MemoryAnalysis {
 public:
  MemoryAnalysis(const LoopNest& nest, const std::vector<Site>& sites, const Target& target,
                 bool cold_constants)
      : nest_(nest),
        gpu_(target.is_gpu()),
        threads_(target.cpu.threads),
        cold_constants_(cold_constants),
        line_(gpu_ ? kGpuSectorBytes : kCpuLineBytes),
        capacities_(gpu_ ? std::array{kGpuFirstCacheBytes, target.gpu.l2_bytes, target.gpu.l2_bytes}
                         : std::array{target.cpu.l1_bytes, target.cpu.l2_bytes, target.cpu.l3_bytes}) {
    for (const Site& site : sites) add_working_sets(site);
  }

  void fill(const Site& site, StatementProfile& profile) const {
    for (const Access& access : site.accesses()) profile.accesses.push_back(describe(site, access, profile));
    // The panel is what the outermost reduction loop reads in one step; failing that, one task.
    size_t panel = site.depth_after(of_kind(gpu_ ? LoopKind::Block : LoopKind::Parallel));
    for (size_t depth = site.loops.size(); depth-- > 0;) {
      if (site.loops[depth].counter.reduces && !site.loops[depth].in_registers()) panel = depth + 1;
    }
    for (size_t level = 0; level < kCacheLevels; ++level) {
      for (const AccessProfile& access : profile.accesses) profile.traffic[level] += access.traffic[level];
      profile.cache_share[level] = working_set(site, panel) / capacities_[level];
    }
    std::set<std::string> prefetched;
    for_each_statement(site.region->body, [&](const Statement& statement) {
      if (const auto* fetch = std::get_if<Prefetch>(&statement.node)) prefetched.insert(fetch->buffer);
    });
    for (const AccessProfile& access : profile.accesses) {
      if (prefetched.contains(access.buffer)) profile.prefetched_bytes += access.traffic[1];
    }
  }

 private:
  /// Names the body of the loop just outside `depth`, which several sites may share.
  static std::string body_key(const Site& site, size_t depth) {
    return site.region->name + "/" + (depth == 0 ? "" : site.loops[depth - 1].counter.var);
  }

  bool is_cached(const Buffer& buffer) const {
    return buffer.scope != Scope::Register && buffer.scope != Scope::Shared;
  }

  void add_working_sets(const Site& site) {
    for (const Access& access : site.accesses()) {
      const Buffer& buffer = nest_.buffer(access.tensor);
      const Footprint footprint(site, access, buffer);
      for (size_t depth = 0; is_cached(buffer) && depth <= site.loops.size(); ++depth) {
        if (depth > 0 && site.loops[depth - 1].in_registers()) break;
        working_sets_[body_key(site, depth)].try_emplace(buffer.name, footprint.line_bytes(depth, line_));
      }
    }
  }

  Formula working_set(const Site& site, size_t depth) const {
    Formula total = 0;
    const auto buffers = working_sets_.find(body_key(site, depth));
    if (buffers == working_sets_.end()) return total;
    for (const auto& [name, bytes] : buffers->second) total += bytes;
    return total;
  }

  /// Data that a loop's iterations share is fetched again in each of them if its body overflows the cache.
  Formula traffic(const Site& site, const Footprint& footprint, Scope scope, size_t level) const {
    const auto fetched_from = [&](size_t depth) {
      return site.arrivals(depth) * footprint.line_bytes(depth, line_);
    };
    const bool cold = cold_constants_ && (scope == Scope::Constant || scope == Scope::Packed);
    const bool may_stay = level + 1 == kCacheLevels && !cold;
    Formula total = 0;
    Formula reached = may_stay ? miss_share(working_set(site, 0), capacities_[level]) : 1;
    size_t depth = 0;
    for (; depth < site.loops.size() && !site.loops[depth].in_registers(); ++depth) {
      const Formula deeper = reached * miss_share(working_set(site, depth + 1), capacities_[level]);
      total += (reached - deeper) * fetched_from(depth);
      reached = deeper;
    }
    return total + reached * fetched_from(depth);
  }

  /// Executions between two uses of an element: those inside the innermost real loop that leaves it alone.
  static Formula reuse_distance(const Site& site, const Footprint& footprint) {
    Formula distance = 0;
    for (size_t loop = 0; loop < site.loops.size(); ++loop) {
      if (footprint.depends_on(loop)) continue;
      const Formula inside = site.extent([&](const SiteLoop& other) { return &other > &site.loops[loop]; });
      distance = select(less(1, site.loops[loop].counter.extent), inside, distance);
    }
    return distance;
  }

  AccessProfile describe(const Site& site, const Access& access, const StatementProfile& statement) const {
    const Buffer& buffer = nest_.buffer(access.tensor);
    const Footprint footprint(site, access, buffer);
    const auto moves = [&](const SiteLoop& loop) {
      return footprint.depends_on(static_cast<size_t>(&loop - site.loops.data()));
    };
    AccessProfile profile;
    profile.buffer = buffer.name;
    profile.scope = buffer.scope;
    profile.checked = access.checked != 0;
    if (buffer.scope == Scope::Register) return profile;
    profile.bytes = statement.executions * kFloatBytes;
    profile.distinct_bytes = footprint.elements(0) * kFloatBytes;
    profile.lines = footprint.line_bytes(0, line_) / line_;
    const size_t innermost_move = site.depth_after(moves);
    profile.stride = innermost_move == 0 ? 0 : footprint.stride(innermost_move - 1);
    profile.instructions = site.share * site.trips([&](const SiteLoop& loop) {
      return !loop.in_registers() || (loop.kind == LoopKind::Unrolled && moves(loop));
    });
    profile.pieces = gpu_ ? warp_pieces(site, footprint, buffer.scope)
                          : vector_pieces(site, footprint, access == site.store->target);
    if (comes_in_runs(site, footprint, buffer.scope)) {
      profile.run = kGpuRun;
      profile.instructions = profile.instructions / kGpuRun;
      profile.pieces = max(profile.pieces, 2);  // A warp is served half by half.
    }
    const size_t tile_depth = site.depth_after([](const SiteLoop& loop) { return !loop.in_registers(); });
    const size_t task_depth = site.depth_after(of_kind(gpu_ ? LoopKind::Block : LoopKind::Parallel));
    profile.tile_elements = footprint.elements(tile_depth);
    profile.task_bytes = footprint.elements(task_depth) * kFloatBytes;
    if (!gpu_) {
      profile.inner_run_bytes = footprint.run_elements(std::max<size_t>(tile_depth, 1) - 1) * kFloatBytes;
      profile.task_run_bytes = footprint.run_elements(task_depth) * kFloatBytes;
      if (buffer.scope != Scope::Local)
        profile.thread_run_bytes = thread_run(site, footprint, threads_) * kFloatBytes;
    }
    profile.reuse_distance = reuse_distance(site, footprint);
    profile.reuse_count = statement.executions / footprint.elements(0);
    for (size_t level = 0; is_cached(buffer) && level < kCacheLevels; ++level) {
      profile.traffic[level] = traffic(site, footprint, buffer.scope, level);
    }
    return profile;
  }

  const LoopNest& nest_;
  bool gpu_;
  int threads_;
  bool cold_constants_;
  int line_;
  std::array<int64_t, kCacheLevels> capacities_;
  std::map<std::string, std::map<std::string, Formula>> working_sets_;  ///< By loop body, then by buffer.
};

}  // namespace

void profile_memory(const LoopNest& nest, const std::vector<Site>& sites, const Target& target,
                    bool cold_constants, std::vector<StatementProfile>& profiles) {
  const MemoryAnalysis analysis(nest, sites, target, cold_constants);
  for (size_t s = 0; s < sites.size(); ++s) analysis.fill(sites[s], profiles[s]);
}

}  // namespace runnel
