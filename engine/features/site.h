#pragma once

#include "engine/loops/nest.h"

namespace runnel {

struct SiteLoop {
  Counter counter;
  LoopKind kind;

  bool in_registers() const { return is_in_registers(kind); }
};

/// A store with everything around it. It points into the nest that it came from.
struct Site {
  const Store* store;
  const Region* region;
  std::vector<SiteLoop> loops;  ///< Outermost first, fused loops taken apart.
  Formula share;                ///< Of the iterations, those in which the branches let the store run.

  Formula share_in_tile = 1;  ///< The factor of `share` that comes from branches inside the register tile.
  bool cooperative = false;   ///< If so, `loops` lacks the threads of the team that shares one pass.

  using Filter = std::function<bool(const SiteLoop&)>;
  /// The product of the whole-tile extents of some loops.
  Formula extent(const Filter& counts) const;
  /// The product of their mean trips.
  Formula trips(const Filter& counts) const;
  /// How often, in one run, control arrives at loop `depth`, or at the store if that is `loops.size()`.
  Formula arrivals(size_t depth) const;
  /// The depth just inside the last loop that `counts` accepts, or 0.
  size_t depth_after(const Filter& counts) const;
  /// The depths at which the register tile begins, and a CPU's work item or a GPU's block.
  size_t tile_depth() const {
    return depth_after([](const SiteLoop& loop) { return !loop.in_registers(); });
  }
  size_t work_item_depth() const {
    return depth_after(
        [](const SiteLoop& loop) { return loop.kind == LoopKind::Parallel || loop.kind == LoopKind::Block; });
  }
  /// The target, then the loads.
  std::vector<Access> accesses() const;
};

Site::Filter of_kind(LoopKind kind);

/// The stores of the regions that run every time, in program order. A guard's plain form is left out.
std::vector<Site> sites_of(const LoopNest& nest);

}  // namespace runnel
