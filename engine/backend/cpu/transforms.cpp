// The loops of Winograd's transforms. A work item takes a block of tiles and of filters through all of them,
// so that what lies between stays in its core's cache.
#include <algorithm>

#include "engine/backend/cpu/rules.h"

namespace runnel::cpu {
namespace {

bool is_within_tile(const Axis& axis) { return axis.name == kTileRow || axis.name == kTileColumn; }

/// One row of a tile is accumulated at a time, so that the sums over its columns are shared.
Hierarchy transform_levels(const Stage& transform, Level outer, Level tile_rows) {
  Hierarchy table = cpu_levels();
  table.outer = {{AxisSet(kTileRow), tile_rows},
                 {AxisSet(kTileStep), kUnroll},
                 {AxisSet(kTileColumn), kRows},
                 {AxisSet(transform.axes), outer}};
  return table;
}

Hierarchy with_lanes_last(Hierarchy table, const Stage& transform, const InstructionSet& isa) {
  table.add({{AxisSet(transform.axes.back().name), lane_tile(transform.axes.back(), isa)}});
  return table;
}

Hierarchy output_levels(const Stage& output, const WinogradForm& form, const Tile& lanes,
                        const InstructionSet& isa) {
  const AxisSet filters(form.filter.name), down(form.tile_axes.front()), across(form.tile_axes.back());
  const AxisSet others = AxisSet(output.axes, std::not_fn(is_within_tile)) - filters - down - across;
  Hierarchy table = transform_levels(output, kParallel, kUnroll);
  table.add({{filters, {kCache, "cache", "register tiles in one work item", 8}},
             {filters, {kCache, "reg", "vectors in the register tile", isa.registers / 8, isa.registers / 4}},
             {filters, lanes},
             {others, {kWorkItem, "cache", "positions in one work item", 1}}});
  for (const auto& [tiles, preferred] : {std::pair{down, 1}, std::pair{across, 6}}) {
    table.add(
        {{tiles, {kWorkItem, "cache", "register tiles in one work item", 3}},
         {tiles, {kWorkItem, "reg", "Winograd tiles in the register tile", preferred, isa.registers - 2}}});
  }
  // Filters come first among the work items, so that threads split the weights rather than each read them
  // all.
  table.order = output.all_axes();
  std::ranges::stable_partition(table.order, [&](const Axis& axis) { return filters.contains(axis); });
  return table;
}

}  // namespace

Tiling tile_outer_transforms(Sketch& sketch, const WinogradForm& form, StagePlan& products,
                             const std::string& prefix, const InstructionSet& isa) {
  const Computation& computation = sketch.restated.value();
  // The weights are transformed once, so there it is the time to compile that counts.
  const Stage& weights = computation.stage(form.weights);
  tile_stage(sketch, weights, with_lanes_last(transform_levels(weights, kParallel, kCache), weights, isa));

  const Stage& output = computation.stage(form.output);
  const Tile lanes = products.use ? Tile::fixed(kLanes, isa.lanes) : lane_tile(form.filter, isa);
  Tiling tiling = tile_stage(sketch, output, output_levels(output, form, lanes, isa), prefix);
  for (const std::string& axis : {form.tile_axes.front(), form.tile_axes.back(), form.filter.name})
    products.register_tile[axis] = tiling.extents(axis)[1];
  return tiling;
}

Hierarchy input_transform_levels(const Stage& transform, const InstructionSet& isa) {
  return with_lanes_last(transform_levels(transform, kWorkItem, kUnroll), transform, isa);
}

}  // namespace runnel::cpu
