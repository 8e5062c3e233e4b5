#include "engine/schedule/multi_level.h"

#include <fmt/format.h>

#include "engine/schedule/structure.h"
#include "engine/support/error.h"

namespace runnel {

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

std::vector<Formula> Tiling::place(const Axis& axis, int outer_level, const std::vector<Tile>& tiles) {
  levels_[outer_level].push_back(tiles.empty() ? axis.name : level_name(axis.name, 0));
  std::vector<Formula>& factors = extents_[axis.name] = std::vector<Formula>(tiles.size());
  if (tiles.empty()) return {};
  Size units = axis.extent;
  std::optional<size_t> inner;
  for (size_t t = tiles.size(); t-- > 0;) {
    const Tile& tile = tiles[t];
    if (tile.name.empty()) {
      factors[t] = tile.extent.value_or(tile.preferred);
      units = tiles_needed(units, tile.preferred);
    } else if (units.largest() == 1) {
      factors[t] = 1;
    } else {
      const std::string name = fmt::format("{}{}_{}", prefix_, axis.name, tile.name);
      sketch_.knobs.push_back({.name = name,
                               .meaning = tile.meaning,
                               .units = units.largest(),
                               .inner = inner,
                               .largest = tile.largest,
                               .preferred = tile.preferred,
                               .must_divide = tile.must_divide});
      if (units.varies()) sketch_.knobs.back().common_units = common_divisor(units, units.largest());
      inner = sketch_.knobs.size() - 1;
      factors[t] = Formula::symbol(name);
    }
  }
  for (size_t t = 0; t < tiles.size(); ++t) levels_[tiles[t].level].push_back(level_name(axis.name, t + 1));
  sketch_.steps.emplace_back(Split{stage_, axis.name, factors});
  return factors;
}

void Tiling::finish(const std::map<int, LoopKind>& kinds) {
  Reorder order{stage_, {}};
  for (const auto& [level, loops] : levels_)
    order.loops.insert(order.loops.end(), loops.begin(), loops.end());
  sketch_.steps.emplace_back(order);
  LoopKind before = LoopKind::Serial;
  std::string last;
  for (const auto& [level, loops] : levels_) {
    const LoopKind kind = kinds.contains(level) ? kinds.at(level) : LoopKind::Serial;
    if (kind != LoopKind::Serial && !is_in_registers(kind)) {
      Fuse fuse{stage_, loops};
      if (kind == before) fuse.loops.insert(fuse.loops.begin(), last);
      sketch_.steps.emplace_back(fuse);
    }
    for (const std::string& loop : loops) sketch_.steps.emplace_back(Annotate{stage_, loop, kind});
    before = kind;
    last = loops.back();
  }
}

std::string Tiling::first_loop_from(int level) const {
  const auto found = levels_.lower_bound(level);
  return found == levels_.end() ? "" : found->second.front();
}

std::string Tiling::last_loop_through(int level) const {
  const auto after = levels_.upper_bound(level);
  return after == levels_.begin() ? "" : std::prev(after)->second.back();
}

Tiling tile_stage(Sketch& sketch, const Stage& stage, const Hierarchy& hierarchy, const std::string& prefix) {
  const std::string& name = stage.target.tensor;
  Tiling tiling(sketch, name, prefix);
  for (const Axis& axis : hierarchy.order.empty() ? stage.all_axes() : hierarchy.order) {
    const auto outer = std::ranges::find_if(
        hierarchy.outer, [&](const Hierarchy::Outer& row) { return row.axes.contains(axis); });
    ensure(outer != hierarchy.outer.end(), "a hierarchy has no level for an axis");
    std::vector<Tile> tiles;
    for (const auto& [axes, tile] : hierarchy.inner) {
      if (axes.contains(axis)) tiles.push_back(tile);
    }
    tiling.place(axis, outer->level, tiles);
  }
  tiling.finish(hierarchy.kinds);
  if (hierarchy.instruction != nullptr) sketch.steps.emplace_back(Tensorize{name, hierarchy.instruction});
  if (hierarchy.tails != TailPolicy::Guard) sketch.steps.emplace_back(HandleTails{name, hierarchy.tails});
  if (hierarchy.sums_from && stage.reduces())
    sketch.steps.emplace_back(CacheWrite{name, tiling.first_loop_from(*hierarchy.sums_from)});
  return tiling;
}

std::string knob_prefix(const Computation& computation, const Stage& stage) {
  return &stage == &heaviest_stage(computation) ? "" : stage.target.tensor + "_";
}

}  // namespace runnel
