// The loops of the guard's stages. They have no knobs, and their tails are masked and not peeled: the plain
// form seldom runs, and every trial compiles it.
#include <algorithm>
#include <numeric>

#include "engine/backend/cpu/rules.h"

namespace runnel::cpu {
namespace {

/// One loop for each axis, and `tiles` inside that of `vector_axis`.
void tile_plainly(Sketch& sketch, const Stage& stage, int outer_band, const Axis& vector_axis,
                  const std::vector<Tile>& tiles) {
  Tiling tiling(sketch, stage.target.tensor, "");
  const auto place = [&](const Axis& axis, int band) {
    tiling.place(axis, band, axis.name == vector_axis.name ? tiles : std::vector<Tile>{});
  };
  std::vector<Axis> axes = stage.axes;
  // One vector of filters at a time keeps what is gathered or scattered for it in the cache.
  std::ranges::stable_partition(axes, [&](const Axis& axis) { return axis.name == vector_axis.name; });
  for (const Axis& axis : axes) place(axis, outer_band);
  for (const Axis& axis : stage.reduce_axes) place(axis, kReduce);
  tiling.finish(band_kinds());
}

/// This is the one stage whose time counts, and most where the channels are few and its loop is short.
void tile_energy(Sketch& sketch, const Stage& energy, const InstructionSet& isa) {
  constexpr int64_t kMaxUnrolledVectors = 4;
  const Axis& channels = energy.reduce_axes.back();
  const Tile lanes = lane_tile(channels, isa);
  const int64_t whole = common_divisor(channels.extent, kMaxUnrolledVectors * lanes.preferred);
  const Tile vectors{kUnroll, "", "", std::max<int64_t>(whole / lanes.preferred, 1)};
  tile_plainly(sketch, energy, kWorkItem, channels, {vectors, lanes});
}

/// The register tile is one vector of filters by as many of a group's results as half the registers hold.
void tile_plain_sum(Sketch& sketch, const Stage& sum, const FastForm& form, const InstructionSet& isa) {
  Tiling tiling(sketch, sum.target.tensor, "");
  tiling.place(form.filter, kStrip, {lane_tile(form.filter, isa)});
  for (const Axis& axis : form.group_axes) tiling.place(axis, kCache);
  int64_t room = isa.registers / 2;
  for (const Axis& axis : sum.axes) {
    if (axis.name == form.filter.name || std::ranges::count(form.group_axes, axis.name, &Axis::name) > 0)
      continue;
    const int64_t unrolled = std::gcd(axis.largest(), room);
    tiling.place(axis, kCache, {{kRows, "", "", unrolled}});
    room /= unrolled;
  }
  for (const Axis& axis : sum.reduce_axes) tiling.place(axis, kReduce);
  tiling.finish(band_kinds());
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

  const std::string& output = computation.output().name;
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
