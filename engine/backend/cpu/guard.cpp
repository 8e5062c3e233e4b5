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
  table.outer = {{AxisSet(form.group_axes), kWorkItem},
                 {filter, kStrip},
                 {AxisSet(sum.axes), kCache},
                 {AxisSet(sum.reduce_axes), kReduce}};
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

/// `item` names the loop at which the guard's stages are computed. Those that may overhang their tensors read
/// only whole tiles.
void compute_at(Sketch& sketch, ComputeAt item, const Stage& stage, bool stays_inside,
                const std::string& borrowed_box = {}) {
  item.stage = stage.target.tensor;
  item.stays_inside = stays_inside;
  item.borrowed_box = borrowed_box;
  sketch.steps.emplace_back(item);
}

/// `sums` are the stages that it reads, which have their loops and their place.
void fall_back_on(Sketch& sketch, const PlainForm& form, std::vector<std::string> sums, const Axis& filter,
                  const ComputeAt& item, const InstructionSet& isa) {
  const Stage plain = add_plain_form(sketch.restated.value(), form);
  const AxisSet tested(plain.axes, [&](const Axis& axis) { return form.alarm.mentions(axis.name); });
  Hierarchy table = cpu_levels(TailPolicy::Guard);
  table.outer = {{tested, kWorkItem}, {AxisSet(plain.axes), kCache}, {AxisSet(plain.reduce_axes), kReduce}};
  table.inner = {{AxisSet(filter.name), lane_tile(filter, isa)}};
  tile_stage(sketch, plain, table);
  compute_at(sketch, item, plain, true, form.input);
  sums.push_back(plain.target.tensor);
  sketch.steps.emplace_back(FallBack{form.stage, sums});
}

}  // namespace

void guard_tiles(Sketch& sketch, const FastForm& form, const ComputeAt& item, const InstructionSet& isa) {
  const GuardStages guard = add_guard(sketch.restated.value(), form);
  for (const Stage& stage : guard.constants)
    tile_plainly(sketch, stage, kParallel, form.filter, {lane_tile(form.filter, isa)});
  tile_energy(sketch, guard.energy, isa);
  tile_plain_sum(sketch, guard.plain_sum, form, isa);
  for (const Stage* test : {&guard.energy, &guard.alarm})
    compute_at(sketch, item, *test, false, guard.plain.input);
  compute_at(sketch, item, guard.plain_sum, true, guard.plain.input);
  fall_back_on(sketch, guard.plain, {guard.plain_sum.target.tensor}, form.filter, item, isa);
}

void guard_rows(Sketch& sketch, const ScaledForm& form, const ComputeAt& item, const InstructionSet& isa) {
  for (const Stage& stage : form.constants)
    tile_plainly(sketch, stage, kParallel, form.filter, {lane_tile(form.filter, isa)});
  compute_at(sketch, item, form.alarm, true, form.preparing.front().target.tensor);
  fall_back_on(sketch, form.plain, {}, form.filter, item, isa);
}

}  // namespace runnel::cpu
