// The loops of the guard's stages. They have no knobs, and their tails are masked and not peeled: the plain
// form seldom runs, and every trial compiles it.
#include <algorithm>
#include <numeric>

#include "engine/backend/cpu/rules.h"

namespace runnel::cpu {
namespace {

/// One loop for each axis, and `tiles` inside that of `vector_axis`.
void tile_plainly(Sketch& sketch, const Stage& stage, int outer_level, const Axis& vector_axis,
                  const std::vector<Tile>& tiles) {
  const AxisSet lanes(vector_axis.name), spatial(stage.axes);
  Hierarchy table = cpu_levels(TailPolicy::Guard);
  table.outer = {{spatial, outer_level}, {AxisSet(stage.reduce_axes), kReduce}};
  for (const Tile& tile : tiles) table.add({{lanes, tile}});
  // One vector of filters at a time keeps what is gathered or scattered for it in the cache.
  table.order = stage.all_axes();
  std::ranges::stable_partition(table.order,
                                [&](const Axis& axis) { return (lanes & spatial).contains(axis); });
  tile_stage(sketch, stage, table);
}

/// This is the one stage whose time counts, and most where the channels are few and its loop is short.
void tile_energy(Sketch& sketch, const Stage& energy, const InstructionSet& isa) {
  constexpr int64_t kMaxUnrolledVectors = 4;
  const Axis& channels = energy.reduce_axes.back();
  const Tile lanes = lane_tile(channels, isa);
  const int64_t whole = common_divisor(channels.extent, kMaxUnrolledVectors * lanes.preferred);
  const Tile vectors = Tile::fixed(kUnroll, std::max<int64_t>(whole / lanes.preferred, 1));
  tile_plainly(sketch, energy, kWorkItem, channels, {vectors, lanes});
}

/// The register tile is one vector of filters by as many of a group's results as half the registers hold.
void tile_plain_sum(Sketch& sketch, const Stage& sum, const FastForm& form, const InstructionSet& isa) {
  const AxisSet filter(form.filter.name), in_group = AxisSet(sum.axes) - filter - AxisSet(form.group_axes);
  Hierarchy table = cpu_levels(TailPolicy::Guard);
  table.outer = {{filter, kStrip}, {AxisSet(sum.axes), kCache}, {AxisSet(sum.reduce_axes), kReduce}};
  table.inner = {{filter, lane_tile(form.filter, isa)}};
  int64_t room = isa.registers / 2;
  for (const Axis& axis : sum.axes) {
    if (!in_group.contains(axis)) continue;
    const int64_t unrolled = std::gcd(axis.largest(), room);
    table.add({{AxisSet(axis.name), Tile::fixed(kRows, unrolled)}});
    room /= unrolled;
  }
  tile_stage(sketch, sum, table);
}

}  // namespace

void guard_work_items(Sketch& sketch, const FastForm& form, const std::string& item_loop,
                      const InstructionSet& isa) {
  Computation& computation = sketch.restated.value();
  const GuardStages guard = add_guard(computation, form);
  const std::vector<Tile> filter_lanes{lane_tile(form.filter, isa)};
  for (const Stage& stage : guard.constants)
    tile_plainly(sketch, stage, kParallel, form.filter, filter_lanes);
  tile_energy(sketch, guard.energy, isa);
  tile_plain_sum(sketch, guard.plain_sum, form, isa);
  tile_plainly(sketch, guard.plain_result, kWorkItem, form.filter, filter_lanes);

  const std::string& output = form.stage;
  const auto compute_in_item = [&](const Stage& stage, bool stays_inside) {
    sketch.steps.emplace_back(ComputeAt{.stage = stage.target.tensor,
                                        .consumer = output,
                                        .loop = item_loop,
                                        .stays_inside = stays_inside,
                                        .borrowed_box = form.plain.input.tensor});
  };
  for (const Stage* test : {&guard.energy, &guard.alarm}) compute_in_item(*test, false);
  for (const Stage* plain : {&guard.plain_sum, &guard.plain_result}) compute_in_item(*plain, true);
  sketch.steps.emplace_back(FallBack{output,
                                     item_loop,
                                     guard.alarm.target.tensor,
                                     {guard.plain_sum.target.tensor, guard.plain_result.target.tensor}});
}

}  // namespace runnel::cpu
