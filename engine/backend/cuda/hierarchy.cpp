#include "engine/backend/cuda/hierarchy.h"

#include <algorithm>
#include <bit>
#include <ranges>

#include "engine/schedule/structure.h"

namespace runnel::gpu {
namespace {

constexpr int64_t kPreferredBlockThreads = 128;

std::map<int, LoopKind> level_kinds() {
  using enum LoopKind;
  return {{kBlock, Block},     {kGroup, Block},       {kRepeat, Unrolled},  {kThread, Thread},
          {kLane, Thread},     {kDealt, Cooperative}, {kVirtual, Unrolled}, {kInner, Unrolled},
          {kUnroll, Unrolled}, {kRegister, Unrolled}, {kHalf, Matrix},      {kFragment, Matrix},
          {kSteps, Matrix}};
}

/// Blocks share out the results, and the reduction starts at `reduction_level`.
Hierarchy in_blocks(const Stage& stage, Level reduction_level) {
  return {.outer = {{AxisSet(stage.axes), kBlock}, {AxisSet(stage.reduce_axes), reduction_level}},
          .kinds = level_kinds()};
}

AxisSet last_of(std::span<const Axis> axes) { return AxisSet(axes.last(axes.empty() ? 0 : 1)); }

Tile threads(int64_t preferred) {
  return {.level = kThread,
          .name = "thread",
          .meaning = "threads of a block",
          .preferred = preferred,
          .largest = kMaxBlockThreads};
}

Tile virtual_threads(int64_t preferred, int64_t largest) {
  return {.level = kVirtual,
          .name = "virtual",
          .meaning = "virtual threads",
          .preferred = preferred,
          .largest = largest};
}

Tile slices(int64_t preferred, int64_t largest, bool must_divide) {
  return {.level = kThread,
          .name = "slices",
          .meaning = "groups of threads that divide the reduction",
          .preferred = preferred,
          .largest = largest,
          .must_divide = must_divide};
}

Tile panel_steps(int64_t preferred, int64_t largest, bool must_divide) {
  return {.level = kReduce,
          .name = "panel",
          .meaning = "steps of one slice that are staged at once",
          .preferred = preferred,
          .largest = largest,
          .must_divide = must_divide};
}

/// A block's tile of a matrix product, by default: the largest that gives each multiprocessor a block.
struct BlockTile {
  int64_t rows, columns;

  BlockTile(const Stage& stage, const GpuFacts& gpu) {
    const int64_t results = std::clamp<int64_t>(points_of(stage.axes) / gpu.multiprocessors, 1024, 16384);
    const auto bits = std::bit_width(static_cast<uint64_t>(results)) - 1;
    rows = int64_t{1} << (bits / 2);
    columns = int64_t{1} << (bits - bits / 2);
  }
  int64_t results() const { return rows * columns; }
};

/// load_fragments.cpp shows these loops.
void add_warp_levels(Hierarchy& hierarchy, const AxisSet& depth, const MatrixForm& form,
                     const BlockTile& tile) {
  const AxisSet m(form.x.rows.name), n(form.w.rows.name);
  const Tile warps{
      .level = kThread, .name = "warps", .meaning = "warps of one slice", .preferred = 2, .largest = 8};
  const auto squares = [&](int64_t side) {
    return Tile{.level = kVirtual,
                .name = "squares",
                .meaning = "squares of 16 by 16 in a warp's tile",
                .preferred = side / warps.preferred / kSquare,
                .largest = 8};
  };
  hierarchy.add({{depth, slices(tile.results() <= 2048 ? 2 : 1, 8, true)},
                 {depth, panel_steps(4, 8, true)},
                 {depth, Tile::fixed(kSteps, form.instruction->steps)},
                 {depth, Tile::fixed(kSteps, form.instruction->group)},
                 {m, warps},
                 {m, squares(tile.rows)},
                 {m, Tile::fixed(kFragment, 2)},
                 {m, Tile::fixed(kLane, 8)},
                 {n, warps},
                 {n, squares(tile.columns)},
                 {n, Tile::fixed(kHalf, 2)},
                 {n, Tile::fixed(kLane, 4)},
                 {n, Tile::fixed(kFragment, 2)}});
}

void add_thread_levels(Hierarchy& hierarchy, const Axis& depth_axis, const MatrixForm& form,
                       const BlockTile& tile) {
  // A short sum cannot pay for merging large tiles.
  const int64_t thread_side = tile.results() >= 4096 || depth_axis.largest() >= 256 ? 8 : 4;
  const int64_t threads_of_slice = tile.results() / (thread_side * thread_side);
  const int64_t slice_count = std::max<int64_t>(kPreferredBlockThreads / threads_of_slice, 1);
  const AxisSet depth(depth_axis.name);
  hierarchy.add({{depth, slices(slice_count, 32, true)},
                 {depth, panel_steps(slice_count > 2 ? 2 : 4, 8, true)},
                 {depth, Tile::fixed(kUnroll, kGpuVectorWidth)}});
  for (const auto& [panel, side] : {std::pair{form.x, tile.rows}, std::pair{form.w, tile.columns}}) {
    const AxisSet rows(panel.rows.name);
    const int64_t run = panel.transposed ? kGpuVectorWidth : 1;
    hierarchy.add({{rows, virtual_threads(thread_side / run, kSquare / run)},
                   {rows, threads(side / thread_side)},
                   {rows, Tile::fixed(kRegister, run)}});
  }
}

/// The slices go first, so that the threads of a warp share one.
void pipeline_in_slices(Hierarchy& hierarchy, const Stage& stage, std::span<const Axis> results) {
  hierarchy.kinds[kPanel] = LoopKind::Pipelined;
  hierarchy.order = stage.reduce_axes;
  hierarchy.order.insert(hierarchy.order.end(), results.begin(), results.end());
}

}  // namespace

int64_t points_of(std::span<const Axis> axes) {
  int64_t points = 1;
  for (const Axis& axis : axes) points *= axis.largest();
  return points;
}

Hierarchy direct_hierarchy(const Stage& stage, int64_t run) {
  Hierarchy hierarchy = in_blocks(stage, kReduce);
  const std::span axes(stage.axes);
  const Tile repeat{
      .level = kRepeat, .name = "repeat", .meaning = "results of a thread", .largest = kMaxRegisterRun};
  if (!axes.empty() && !stage.reduces()) hierarchy.add({{AxisSet(axes.front().name), repeat}});
  for (size_t a = 0; a < axes.size(); ++a) {
    const bool has_runs_inside = run > 0 && a + 1 < axes.size();
    const int64_t results = kPreferredBlockThreads * (has_runs_inside ? kGpuVectorWidth : 1);
    const int64_t wanted = std::max<int64_t>(results / points_of(axes.subspan(a + 1)), 1);
    hierarchy.add({{AxisSet(axes[a].name), threads(wanted)}});
  }
  const Tile adjacent{.level = kRegister,
                      .name = "run",
                      .meaning = "adjacent results of a thread",
                      .preferred = run,
                      .largest = 2 * kMaxRegisterRun,
                      .must_divide = true};
  hierarchy.add({{last_of(axes).only_if(run > 0), adjacent}});
  return hierarchy;
}

Hierarchy helper_hierarchy(const Stage& stage, const std::string& along, int64_t run) {
  Hierarchy hierarchy = in_blocks(stage, kUnroll);
  int64_t threads_left = kPreferredBlockThreads;
  for (const Axis& axis : std::views::reverse(stage.axes)) {
    const int64_t own_run = axis.name == along ? run : 1;
    const int64_t units = axis.largest() / own_run;
    const int64_t own_threads = tiles_needed(units, tiles_needed(units, threads_left));
    threads_left /= own_threads;
    hierarchy.add({{AxisSet(axis.name), Tile::of(kThread, own_threads)},
                   {AxisSet(axis.name), Tile::of(kRegister, own_run)}});
  }
  return hierarchy;
}

Hierarchy row_hierarchy(const Stage& stage, const RowRole& role) {
  const AxisSet rows(role.rows);
  std::vector<Axis> dealt = stage.reduces() ? stage.reduce_axes : stage.axes;
  std::erase_if(dealt, [&](const Axis& axis) { return rows.contains(axis); });
  // A row of several warps has barriers, which no row of a block may skip.
  const Tile rows_of_block{.level = kThread,
                           .name = "rows",
                           .meaning = "rows of a block",
                           .preferred = 2,
                           .largest = 16,
                           .must_divide = true};
  return {.outer = {{rows, role.is_host ? kBlock : kRepeat},
                    {AxisSet(dealt), kDealt},
                    {AxisSet(stage.axes), kEach}},
          .inner = {{last_of(role.rows).only_if(role.is_host && role.shares_block), rows_of_block},
                    {AxisSet(dealt) - last_of(dealt), Tile::of(kUnroll, 1)},
                    {last_of(dealt), Tile::of(kUnroll, role.run)}},
          .kinds = level_kinds()};
}

Hierarchy shared_hierarchy(const Stage& stage, bool sliced) {
  const Axis longest = std::ranges::max(stage.reduce_axes, {}, &Axis::largest);
  const AxisSet reduced(stage.reduce_axes), divided = AxisSet(longest.name).only_if(sliced);
  const AxisSet reused(stage.axes, [&](const Axis& axis) { return reuses_along(stage, axis); });
  const AxisSet last = last_of(stage.axes), batch = AxisSet(stage.axes) - reused;
  // Without a window that they share, adjacent results would have the threads of a warp meet in the banks.
  const AxisSet spread = reused.only_if(sliced && stage.reduce_axes.size() == 1);
  const AxisSet minor =
      reused - spread - last - AxisSet(std::ranges::max(stage.axes, {}, &Axis::largest).name);
  const Tile inner{.level = kInner,
                   .name = "inner",
                   .meaning = "runs of adjacent results of a thread",
                   .largest = kMaxRegisterRun};
  const auto adjacent = [](int64_t preferred) {
    return Tile{.level = kRegister,
                .name = "reg",
                .meaning = "adjacent results of a thread",
                .preferred = preferred,
                .largest = kMaxRegisterRun};
  };
  const Tile unrolled{.level = kUnroll,
                      .name = "unroll",
                      .meaning = "terms in one step of the reduction",
                      .preferred = sliced ? kGpuVectorWidth : 2,
                      .largest = 16,
                      .must_divide = true};
  // A ragged panel has loops of unknown length, which compile and run slowly. Only odd sizes are worth that.
  const bool divides = longest.extent % 16 == 0;
  Hierarchy hierarchy = in_blocks(stage, kPanel);
  hierarchy.inner = {
      {batch & last, threads(kWarpSize)},
      {batch - last, threads(1)},
      {batch, Tile::fixed(kRegister, 1)},
      {reused - spread, virtual_threads(1, kMaxVirtualThreads)},
      {spread, virtual_threads(4, kMaxVirtualThreads)},
      {reused - minor, threads(sliced ? 8 : 16)},
      {minor, threads(2)},
      {reused.only_if(!sliced), inner},
      {reused - spread, adjacent(2)},
      {spread, adjacent(1)},
      {divided, slices(std::clamp<int64_t>(points_of(stage.reduce_axes) / 12, 1, 4), 64, divides)},
      {divided, panel_steps(4, kMaxElements, divides)},
      {reduced - divided, panel_steps(8, kMaxElements, false)},
      {reduced, unrolled}};
  hierarchy.tails = TailPolicy::Overrun;
  if (sliced) pipeline_in_slices(hierarchy, stage, stage.axes);
  return hierarchy;
}

Hierarchy matrix_hierarchy(const Stage& stage, const MatrixForm& form, const GpuFacts& gpu) {
  // From here on, neither operand is likely to stay in L2 for a whole row of blocks.
  constexpr int64_t kLongSide = 1024;
  const Axis &m = form.x.rows, &n = form.w.rows;
  std::vector<Axis> results(stage.axes.begin(), stage.axes.end() - 2);
  Hierarchy hierarchy = in_blocks(stage, kPanel);
  hierarchy.add({{AxisSet(results), Tile::of(kVirtual, 1)}});
  // Blocks that follow each other share a panel of the larger operand, and walk over the smaller.
  if (std::min(m.largest(), n.largest()) >= kLongSide) {
    hierarchy.add({{AxisSet(m.name),
                    {.level = kGroup,
                     .name = "group",
                     .meaning = "blocks that start one after the other",
                     .preferred = 8,
                     .largest = 16,
                     .must_divide = true}}});
  } else if (m.largest() < n.largest()) {
    hierarchy.outer.insert(hierarchy.outer.begin(), {AxisSet(m.name), kGroup});
  }
  if (form.instruction != nullptr) {
    add_warp_levels(hierarchy, AxisSet(stage.reduce_axes), form, {stage, gpu});
  } else {
    add_thread_levels(hierarchy, stage.reduce_axes.front(), form, {stage, gpu});
  }
  results.insert(results.end(), {m, n});
  pipeline_in_slices(hierarchy, stage, results);
  hierarchy.kinds[kReduce] = LoopKind::Unrolled;
  hierarchy.tails = TailPolicy::Overrun;
  hierarchy.instruction = form.instruction;
  return hierarchy;
}

Hierarchy panel_hierarchy(const Stage& panel, std::vector<Axis> order, const Formula& run, bool is_vector) {
  order.insert(order.end(), panel.reduce_axes.begin(), panel.reduce_axes.end());
  Hierarchy hierarchy{.outer = {{AxisSet(panel.axes), kDealt}, {AxisSet(panel.reduce_axes), kUnroll}},
                      .inner = {{last_of(panel.axes), Tile::of(kRegister, run)}},
                      .kinds = level_kinds(),
                      .order = std::move(order)};
  if (is_vector) hierarchy.kinds[kRegister] = LoopKind::Vector;
  return hierarchy;
}

}  // namespace runnel::gpu
