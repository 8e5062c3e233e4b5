#include "engine/backend/cpu/rules.h"
#include "engine/schedule/structure.h"

namespace runnel::cpu {
namespace {

/// Whether the temporaries of one row fit a thread's scratch memory.
bool rows_are_short(const Computation& computation, const std::vector<Axis>& rows) {
  constexpr double kMaxFloats = 1 << 20;
  double floats = 0;
  for (const Tensor& tensor : computation.tensors) {
    if (tensor.role == Role::Temporary) floats += static_cast<double>(element_count(tensor.shape).largest());
  }
  return floats / point_count(rows) <= kMaxFloats;
}

/// Runs every stage for one row before the next row, so that temporaries stay in the nearest cache.
Sketch row_by_row(const Computation& computation, const std::vector<Axis>& rows, const InstructionSet& isa) {
  const auto is_row = [&](const Axis& axis) {
    return std::ranges::find(rows, axis.name, &Axis::name) != rows.end();
  };
  Sketch sketch{"rows"};
  const Stage& output = computation.stages.back();
  // Several vectors at once are independent chains of work, and so are several rows.
  const int64_t lanes = isa.lanes;
  const Formula width = sketch.add_choice("row_lanes", "floats of a row that are worked on at once",
                                          {lanes, 2 * lanes, 4 * lanes}, 2 * lanes);
  const auto lanes_along = [&](const Axis& axis) {
    return axis.largest() < 4 * lanes ? lane_tile(axis, isa) : Tile::of(kLanes, width);
  };
  Tiling tiling(sketch, output.target.tensor, "");
  for (const Axis& axis : output.axes) {
    if (!is_row(axis)) {
      tiling.place(axis, kCache,
                   &axis == &output.axes.back() ? std::vector{lanes_along(axis)} : std::vector<Tile>{});
    } else if (axis.name == rows.back().name) {
      tiling.place(axis, kParallel,
                   {{kWorkItem, "task", "groups of rows in one work item", 8},
                    {kStrip, "group", "rows that pass each stage together", 2, 16}});
    } else {
      tiling.place(axis, kParallel, {{kWorkItem, "task", "rows in one work item", 1}});
    }
  }
  for (const Axis& axis : output.reduce_axes) tiling.place(axis, kReduce);
  tiling.finish(band_kinds());
  sketch.steps.emplace_back(HandleTails{output.target.tensor, TailPolicy::Peel});
  for (const Stage& stage : std::span(computation.stages).first(computation.stages.size() - 1)) {
    const Axis& along =
        is_row(stage.axes.back()) && stage.reduces() ? stage.reduce_axes.back() : stage.axes.back();
    const ComputeAt site{stage.target.tensor, output.target.tensor, tiling.last_loop_through(kWorkItem)};
    attach(sketch, site, stage.axes, stage.reduce_axes,
           &along == &stage.axes.back() && is_row(along) ? "" : along.name, lanes_along(along));
  }
  return sketch;
}

}  // namespace

void rows_rule(const Computation& computation, const Target& target, std::vector<Sketch>& sketches) {
  const std::vector<Axis> rows = shared_rows(computation);
  if (!rows.empty() && !has_reuse(heaviest_stage(computation)) && rows_are_short(computation, rows)) {
    sketches.push_back(row_by_row(computation, rows, target.isa()));
  }
}

}  // namespace runnel::cpu
