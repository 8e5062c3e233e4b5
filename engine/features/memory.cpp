#include "engine/features/device_model.h"
#include "engine/features/naming.h"

namespace runnel {
namespace {

/// Only the last level keeps data from one run to the next, so a device with two counts its second twice.
std::array<const char*, kCacheLevels> cache_names(const std::array<int64_t, kCacheLevels>& capacities) {
  if (capacities[1] == capacities[2]) return {"L1", "cold L2", "L2"};
  return {"L1", "L2", "L3"};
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
        capacities_(model.cache_bytes(target)),
        caches_(cache_names(capacities_)) {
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
      Formula missed = 0;
      for (const AccessProfile& access : profile.accesses) missed += access.traffic[level];
      profile.traffic[level] = Namer(site).bytes({"bytes that miss {}", caches_[level]}, missed);
      profile.cache_share[level] = fill_of(site, panel, level);
    }
    std::set<std::string> prefetched;
    for_each<Prefetch>(site.region->body, [&](const Prefetch& fetch) { prefetched.insert(fetch.buffer); });
    for (const AccessProfile& access : profile.accesses) {
      if (prefetched.contains(access.buffer)) profile.prefetched_bytes += access.traffic[1];
    }
    profile.prefetched_bytes = Namer(site).bytes("prefetched bytes", profile.prefetched_bytes);
  }

 private:
  /// Names the body of the loop just outside `depth`, which several sites may share.
  static std::string body_key(const Site& site, size_t depth) {
    return site.region->name + "/" + (depth == 0 ? "" : site.loops[depth - 1].counter.var);
  }

  bool is_cached(const Buffer& buffer) const {
    return buffer.scope != Scope::Register && buffer.scope != Scope::Shared;
  }

  Formula tile_bytes(const Site& site, const Footprint& footprint, size_t depth) const {
    return Namer(site)
        .per_step(site, depth)
        .bytes({"bytes of {}", footprint.buffer().name}, footprint.line_bytes(depth, line_));
  }

  void add_working_sets(const Site& site) {
    for (const Access& access : site.accesses()) {
      const Buffer& buffer = nest_.buffer(access.tensor);
      const Footprint footprint(site, access, buffer);
      for (size_t depth = 0; is_cached(buffer) && depth <= site.loops.size(); ++depth) {
        if (depth > 0 && site.loops[depth - 1].in_registers()) break;
        working_sets_[body_key(site, depth)].try_emplace(buffer.name, tile_bytes(site, footprint, depth));
      }
    }
  }

  Formula working_set(const Site& site, size_t depth) const {
    Formula total = 0;
    const auto buffers = working_sets_.find(body_key(site, depth));
    if (buffers == working_sets_.end()) return total;
    for (const auto& [name, bytes] : buffers->second) total += bytes;
    return Namer(site).per_step(site, depth).bytes("working set", total);
  }

  /// The working set of the loops from `depth` inward, over a cache's size.
  Formula fill_of(const Site& site, size_t depth, size_t level) const {
    const Formula capacity = Namer().bytes({"size of {}", caches_[level]}, capacities_[level]);
    return Namer(site)
        .per_step(site, depth)
        .share({"{} fill", caches_[level]}, working_set(site, depth) / capacity);
  }

  /// The share of that working set that is evicted before it is used again: a half when it fills the cache.
  Formula overflow_of(const Site& site, size_t depth, size_t level) const {
    const Formula fill = fill_of(site, depth, level);
    const Formula steep = (fill * fill) * (fill * fill);
    return Namer(site).per_step(site, depth).share({"{} overflow", caches_[level]}, steep / (steep + 1));
  }

  /// Data that a loop's iterations share is fetched again in each of them if its body overflows the cache. So
  /// each byte is charged at the outermost loop whose body fits. Fitting is a matter of degree, which keeps
  /// the formula smooth: `reached` is the share of the data that no loop further out has held.
  Formula traffic(const Site& site, const Footprint& footprint, Scope scope, size_t level) const {
    const Namer name(site);
    const std::string& buffer = footprint.buffer().name;
    const char* cache = caches_[level];
    const auto misses_at = [&](size_t depth, const Formula& share) {
      const Formula tile = tile_bytes(site, footprint, depth);
      if (depth == 0)
        return name.bytes({"{} misses of {} at the start", cache, buffer}, share * (site.arrivals(0) * tile));
      const SiteLoop& outer = site.loops[depth - 1];
      const Formula times =
          name.at(outer).count({"{} steps in all", outer.counter.var}, site.arrivals(depth));
      return name.at(outer).bytes({"{} misses of {} at {}", cache, buffer, outer.counter.var},
                                  share * (times * tile));
    };
    const bool cold = cold_constants_ && (scope == Scope::Constant || scope == Scope::Packed);
    const bool may_stay = level + 1 == kCacheLevels && !cold;
    // The shares are the same for all buffers, but for those that come from main memory in every run.
    const char* data = level + 1 == kCacheLevels && cold ? "cold share" : "share";
    Formula total = 0;
    Formula reached = may_stay ? overflow_of(site, 0, level) : 1;
    size_t depth = 0;
    for (; depth < site.loops.size() && !site.loops[depth].in_registers(); ++depth) {
      const Namer across = name.at(site.loops[depth]);
      const std::string& loop = site.loops[depth].counter.var;
      const Formula deeper = across.share({"{} that {} loses across {}", data, cache, loop},
                                          reached * overflow_of(site, depth + 1, level));
      total +=
          misses_at(depth, across.share({"{} that {} keeps across {}", data, cache, loop}, reached - deeper));
      reached = deeper;
    }
    return name.bytes({"bytes of {} that miss {}", buffer, cache}, total + misses_at(depth, reached));
  }

  /// Executions between two uses of an element: those inside the innermost real loop that leaves it alone.
  static Formula reuse_distance(const Site& site, const Footprint& footprint) {
    Formula distance = 0;
    for (size_t loop = 0; loop < site.loops.size(); ++loop) {
      if (footprint.depends_on(loop)) continue;
      const Formula inside = site.extent([&](const SiteLoop& other) { return &other > &site.loops[loop]; });
      const Namer name = Namer(site).at(site.loops[loop]);
      distance = name.count(
          {"reuse distance of {} down to {}", footprint.buffer().name, site.loops[loop].counter.var},
          select(less(1, name.extent(site.loops[loop])), inside, distance));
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
    const Namer name(site);
    const bool stores = access == site.store->target;
    profile.bytes =
        name.bytes({"bytes named of {}", buffer.name}, statement.executions * footprint.element_bytes());
    profile.distinct_bytes =
        name.bytes({"distinct bytes of {}", buffer.name}, footprint.elements(0) * footprint.element_bytes());
    profile.lines = tile_bytes(site, footprint, 0) / line_;
    const size_t innermost_move = site.depth_after(moves);
    profile.stride = innermost_move == 0 ? 0 : footprint.stride(innermost_move - 1);
    profile.instructions = site.share * site.trips([&](const SiteLoop& loop) {
      return !loop.in_registers() || (loop.kind == LoopKind::Unrolled && moves(loop));
    });
    model_.profile_access(site, footprint, target_, stores, profile);
    profile.instructions =
        name.count({stores ? "stores to {}" : "loads of {}", buffer.name}, profile.instructions);
    profile.tile_elements = footprint.elements(site.tile_depth());
    const char* item = site.depth_after(of_kind(LoopKind::Block)) > 0 ? "block" : "work item";
    profile.item_bytes = name.bytes({"bytes of {} per {}", buffer.name, item},
                                    footprint.elements(site.work_item_depth()) * footprint.element_bytes());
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
  std::array<const char*, kCacheLevels> caches_;
  std::map<std::string, std::map<std::string, Formula>> working_sets_;  ///< By loop body, then by buffer.
};

}  // namespace

void profile_memory(const LoopNest& nest, const std::vector<Site>& sites, const Target& target,
                    const DeviceModel& model, bool cold_constants, std::vector<StatementProfile>& profiles) {
  const MemoryAnalysis analysis(nest, sites, target, model, cold_constants);
  for (size_t s = 0; s < sites.size(); ++s) analysis.fill(sites[s], profiles[s]);
}

}  // namespace runnel
