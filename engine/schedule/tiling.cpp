#include "engine/schedule/tiling.h"

#include <fmt/format.h>

#include "engine/schedule/structure.h"

namespace runnel {

std::vector<Formula> Tiling::place(const Axis& axis, int outer_band, const std::vector<Tile>& tiles) {
  bands_[outer_band].push_back(tiles.empty() ? axis.name : level_name(axis.name, 0));
  if (tiles.empty()) return {};
  std::vector<Formula> factors(tiles.size());
  Size units = axis.extent;
  std::optional<size_t> inner;
  for (size_t t = tiles.size(); t-- > 0;) {
    const Tile& tile = tiles[t];
    if (tile.level.empty()) {
      factors[t] = tile.extent.value_or(tile.preferred);
      units = tiles_needed(units, tile.preferred);
    } else if (units.largest() == 1) {
      factors[t] = 1;
    } else {
      const std::string name = fmt::format("{}{}_{}", prefix_, axis.name, tile.level);
      sketch_.knobs.push_back(
          {name, tile.meaning, units.largest(), inner, tile.largest, tile.preferred, tile.must_divide});
      if (units.varies()) sketch_.knobs.back().common_units = common_divisor(units, units.largest());
      inner = sketch_.knobs.size() - 1;
      factors[t] = Formula::symbol(name);
    }
  }
  for (size_t t = 0; t < tiles.size(); ++t) bands_[tiles[t].band].push_back(level_name(axis.name, t + 1));
  sketch_.steps.emplace_back(Split{stage_, axis.name, factors});
  return factors;
}

void Tiling::finish(const std::map<int, LoopKind>& kinds) {
  Reorder order{stage_, {}};
  for (const auto& [band, loops] : bands_) order.loops.insert(order.loops.end(), loops.begin(), loops.end());
  sketch_.steps.emplace_back(order);
  LoopKind before = LoopKind::Serial;
  std::string last;
  for (const auto& [band, loops] : bands_) {
    const LoopKind kind = kinds.contains(band) ? kinds.at(band) : LoopKind::Serial;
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

std::string Tiling::first_loop_from(int band) const {
  const auto found = bands_.lower_bound(band);
  return found == bands_.end() ? "" : found->second.front();
}

std::string Tiling::last_loop_through(int band) const {
  const auto after = bands_.upper_bound(band);
  return after == bands_.begin() ? "" : std::prev(after)->second.back();
}

std::string knob_prefix(const Computation& computation, const Stage& stage) {
  return &stage == &heaviest_stage(computation) ? "" : stage.target.tensor + "_";
}

}  // namespace runnel
