#include "engine/features/device_model.h"

namespace runnel {
namespace {

/// The share of a working set that is evicted before it is used again: a half when it fills the cache.
Formula miss_share(const Formula& working_set, int64_t capacity) {
  const Formula ratio = working_set / capacity;
  const Formula steep = (ratio * ratio) * (ratio * ratio);
  return steep / (steep + 1);
}

class MemoryAnalysis {
 public:
  MemoryAnalysis(const LoopNest& nest, const std::vector<Site>& sites, const Target& target,
                 const DeviceModel& model, bool cold_constants)
      : nest_(nest),
        target_(target),
        model_(model),
        cold_constants_(cold_constants),
        line_(model.line_bytes),
        capacities_(model.cache_bytes(target)) {
    for (const Site& site : sites) add_working_sets(site);
  }

  void fill(const Site& site, StatementProfile& profile) const {
    for (const Access& access : site.accesses()) profile.accesses.push_back(describe(site, access, profile));
    // The panel is what the outermost reduction loop reads in one step; failing that, one work item.
    size_t panel = site.work_item_depth();
    for (size_t depth = site.loops.size(); depth-- > 0;) {
      if (site.loops[depth].counter.reduces && !site.loops[depth].in_registers()) panel = depth + 1;
    }
    for (size_t level = 0; level < kCacheLevels; ++level) {
      for (const AccessProfile& access : profile.accesses) profile.traffic[level] += access.traffic[level];
      profile.cache_share[level] = working_set(site, panel) / capacities_[level];
    }
    std::set<std::string> prefetched;
    for_each<Prefetch>(site.region->body, [&](const Prefetch& fetch) { prefetched.insert(fetch.buffer); });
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

  /// Data that a loop's iterations share is fetched again in each of them if its body overflows the cache. So
  /// each byte is charged at the outermost loop whose body fits. Fitting is a matter of degree, which keeps
  /// the formula smooth: `reached` is the share of the data that no loop further out has held.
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
    profile.bytes = statement.executions * footprint.element_bytes();
    profile.distinct_bytes = footprint.elements(0) * footprint.element_bytes();
    profile.lines = footprint.line_bytes(0, line_) / line_;
    const size_t innermost_move = site.depth_after(moves);
    profile.stride = innermost_move == 0 ? 0 : footprint.stride(innermost_move - 1);
    profile.instructions = site.share * site.trips([&](const SiteLoop& loop) {
      return !loop.in_registers() || (loop.kind == LoopKind::Unrolled && moves(loop));
    });
    model_.profile_access(site, footprint, target_, access == site.store->target, profile);
    profile.tile_elements = footprint.elements(site.tile_depth());
    profile.item_bytes = footprint.elements(site.work_item_depth()) * footprint.element_bytes();
    profile.reuse_distance = reuse_distance(site, footprint);
    profile.reuse_count = statement.executions / footprint.elements(0);
    for (size_t level = 0; is_cached(buffer) && level < kCacheLevels; ++level) {
      profile.traffic[level] = traffic(site, footprint, buffer.scope, level);
    }
    return profile;
  }

  const LoopNest& nest_;
  const Target& target_;
  const DeviceModel& model_;
  bool cold_constants_;
  int line_;
  std::array<int64_t, kCacheLevels> capacities_;
  std::map<std::string, std::map<std::string, Formula>> working_sets_;  ///< By loop body, then by buffer.
};

}  // namespace

void profile_memory(const LoopNest& nest, const std::vector<Site>& sites, const Target& target,
                    const DeviceModel& model, bool cold_constants, std::vector<StatementProfile>& profiles) {
  const MemoryAnalysis analysis(nest, sites, target, model, cold_constants);
  for (size_t s = 0; s < sites.size(); ++s) analysis.fill(sites[s], profiles[s]);
}

}  // namespace runnel
