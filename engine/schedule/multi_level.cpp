#include "engine/schedule/multi_level.h"

#include <fmt/format.h>

#include "engine/schedule/structure.h"
#include "engine/support/error.h"

namespace runnel {
namespace {

/// Adds the tiles' knobs, from the innermost outward, and returns their extents.
std::vector<Formula> extents_of(Sketch& sketch, const Axis& axis, const std::vector<Tile>& tiles,
                                const std::string& prefix) {
  std::vector<Formula> extents(tiles.size());
  Size units = axis.extent;
  std::optional<size_t> inner;
  for (size_t t = tiles.size(); t-- > 0;) {
    const Tile& tile = tiles[t];
    if (tile.name.empty()) {
      extents[t] = tile.extent.value_or(tile.preferred);
      units = tiles_needed(units, tile.preferred);
    } else if (units.largest() == 1) {
      extents[t] = 1;
    } else {
      Knob& knob =
          sketch.knobs.emplace_back(Knob{.name = fmt::format("{}{}_{}", prefix, axis.name, tile.name),
                                         .meaning = tile.meaning,
                                         .units = units.largest(),
                                         .inner = inner,
                                         .largest = tile.largest,
                                         .preferred = tile.preferred,
                                         .must_divide = tile.must_divide});
      if (units.varies()) knob.common_units = common_divisor(units, units.largest());
      inner = sketch.knobs.size() - 1;
      extents[t] = Formula::symbol(knob.name);
    }
  }
  return extents;
}

/// Orders the loops by level, and gives them their kinds.
void arrange_loops(Sketch& sketch, const std::string& stage, const Tiling& tiling,
                   const std::map<int, LoopKind>& kinds) {
  Reorder order{stage, {}};
  for (const auto& [level, loops] : tiling.loops)
    order.loops.insert(order.loops.end(), loops.begin(), loops.end());
  sketch.steps.emplace_back(order);
  LoopKind before = LoopKind::Serial;
  std::string last;
  for (const auto& [level, loops] : tiling.loops) {
    const LoopKind kind = kinds.contains(level) ? kinds.at(level) : LoopKind::Serial;
    if (kind != LoopKind::Serial && !is_in_registers(kind)) {
      Fuse fuse{stage, loops};
      if (kind == before) fuse.loops.insert(fuse.loops.begin(), last);
      sketch.steps.emplace_back(fuse);
    }
    for (const std::string& loop : loops) sketch.steps.emplace_back(Annotate{stage, loop, kind});
    before = kind;
    last = loops.back();
  }
}

}  // namespace

AxisSet::AxisSet(std::span<const Axis> axes, const std::function<bool(const Axis&)>& test) {
  for (const Axis& axis : axes) {
    if (!test || test(axis)) names_.insert(axis.name);
  }
}

AxisSet AxisSet::operator&(const AxisSet& other) const { return *this - (*this - other); }

AxisSet AxisSet::operator-(const AxisSet& other) const {
  AxisSet rest = *this;
  for (const std::string& name : other.names_) rest.names_.erase(name);
  return rest;
}

std::string Tiling::last_loop_through(int level) const {
  const auto after = loops.upper_bound(level);
  return after == loops.begin() ? "" : std::prev(after)->second.back();
}

Tiling tile_stage(Sketch& sketch, const Stage& stage, const Hierarchy& hierarchy, const std::string& prefix) {
  const std::string& name = stage.target.tensor;
  Tiling tiling;
  for (const Axis& axis : hierarchy.order.empty() ? stage.all_axes() : hierarchy.order) {
    const auto outer = std::ranges::find_if(
        hierarchy.outer, [&](const Hierarchy::Outer& row) { return row.axes.contains(axis); });
    ensure(outer != hierarchy.outer.end(), "a hierarchy has no level for an axis");
    std::vector<Tile> tiles;
    for (const auto& [axes, tile] : hierarchy.inner) {
      if (axes.contains(axis)) tiles.push_back(tile);
    }
    tiling.loops[outer->level].push_back(tiles.empty() ? axis.name : level_name(axis.name, 0));
    for (size_t t = 0; t < tiles.size(); ++t)
      tiling.loops[tiles[t].level].push_back(level_name(axis.name, t + 1));
    tiling.extents[axis.name] = extents_of(sketch, axis, tiles, prefix);
    if (!tiles.empty()) sketch.steps.emplace_back(Split{name, axis.name, tiling.extents[axis.name]});
  }
  arrange_loops(sketch, name, tiling, hierarchy.kinds);
  if (hierarchy.instruction != nullptr) sketch.steps.emplace_back(Tensorize{name, hierarchy.instruction});
  if (hierarchy.tails != TailPolicy::Guard) sketch.steps.emplace_back(HandleTails{name, hierarchy.tails});
  if (hierarchy.sums_from && stage.reduces())
    sketch.steps.emplace_back(
        CacheWrite{name, tiling.loops.lower_bound(*hierarchy.sums_from)->second.front()});
  return tiling;
}

std::string knob_prefix(const Computation& computation, const Stage& stage) {
  return &stage == &heaviest_stage(computation) ? "" : stage.target.tensor + "_";
}

}  // namespace runnel
