#include "engine/schedule/tiling.h"

#include <fmt/format.h>

#include "engine/schedule/structure.h"

namespace runnel {

std::vector<Formula> Tiling::place(const Axis& axis, int outer_band, const std::vector<Tile>& tiles) {
  bands_[outer_band].push_back(tiles.empty() ? axis.name : level_name(axis.name, 0));
  if (tiles.empty()) return {};
  std::vector<Formula> factors(tiles.size());
  int64_t units = axis.extent;
  std::optional<size_t> inner;
  for (size_t t = tiles.size(); t-- > 0;) {
    const Tile& tile = tiles[t];
    if (tile.level.empty()) {
      factors[t] = tile.extent.value_or(tile.preferred);
      units = (units + tile.preferred - 1) / tile.preferred;
    } else if (units == 1) {
      factors[t] = 1;
    } else {
      const std::string name = fmt::format("{}{}_{}", prefix_, axis.name, tile.level);
      sketch_.knobs.push_back(
          {name, tile.meaning, units, inner, tile.largest, tile.preferred, tile.must_divide});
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
  for (const auto& [band, kind] : kinds) {
    const auto loops = bands_.find(band);
    if (loops == bands_.end()) continue;
    if (!is_in_registers(kind)) {
      sketch_.steps.emplace_back(Fuse{stage_, loops->second});
    }
    for (const std::string& loop : loops->second) sketch_.steps.emplace_back(Annotate{stage_, loop, kind});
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
