#include <algorithm>

#include "engine/schedule/cpu_bands.h"
#include "engine/schedule/cpu_choices.h"
#include "engine/schedule/rules.h"
#include "engine/schedule/structure.h"
#include "engine/schedule/summation.h"

namespace runnel {
namespace {

using namespace cpu;

/// A shorter reduction axis is not worth cutting into panels.
constexpr int64_t kShortestPanelledAxis = 32;
/// Taps this few are too short a loop, if no long one lies inside them.
constexpr int64_t kLongestUnrolledWindow = 3;
constexpr int64_t kMostUnrolledSteps = 8;
/// A tile with fewer steps is done before a prefetch would be.
constexpr double kShortestPrefetchingReduction = 16;
/// A default task of a stage without reuse covers about this many output elements.
constexpr int64_t kElementsInTask = 8192;

/// The multi-level tiling of one stage, which runs as a parallel region of its own.
class StageTiler {
 public:
  StageTiler(Sketch& sketch, const Computation& computation, const Stage& stage, CpuChoice choice,
             const InstructionSet& isa)
      : sketch_(sketch),
        computation_(computation),
        stage_(stage),
        name_(stage.target.tensor),
        choice_(std::move(choice)),
        isa_(isa),
        reuse_(has_reuse(stage)),
        tiling_(sketch, name_, knob_prefix(computation, stage)) {
    for (const Access& operand : operands_of(stage)) {
      const Staging staging = staging_of(computation, stage, operand, choice_);
      copies_rows_ |= staging == Staging::RowsInPanel;
      streams_weights_ |= staging == Staging::PackedAhead && is_large(operand);
    }
  }

  void run() {
    for (size_t a = 0; a < stage_.axes.size(); ++a) place_spatial(a);
    for (const Axis& axis : stage_.reduce_axes) place_reduction(axis);
    tiling_.finish(band_kinds());
    sketch_.steps.emplace_back(HandleTails{name_, TailPolicy::Peel});
    if (stage_.reduces()) sketch_.steps.emplace_back(CacheWrite{name_, tiling_.first_loop_from(kReduce)});
    if (point_count(stage_.reduce_axes) >= kShortestPrefetchingReduction && is_large(stage_.target))
      sketch_.steps.emplace_back(PrefetchResults{name_});
    for (const Access& operand : operands_of(stage_)) stage_operand(operand);
  }

 private:
  bool is_large(const Access& operand) const {
    return element_count(computation_.tensor(operand.tensor).shape) >= kFewestPrefetchedElements;
  }

  void place_spatial(size_t position) {
    const Axis& axis = stage_.axes[position];
    const bool is_vector = axis.name == choice_.vector_axis;
    std::vector<Tile> tiles{{kTask, "task", "tiles in one parallel task", 1}};
    if (reuses_along(stage_, axis)) {
      const int64_t preferred = is_vector ? (copies_rows_ ? 8 : 1) : (streams_weights_ ? 32 : 8);
      tiles.push_back({is_vector ? kStrip : kCache, "cache", "register tiles that share a panel", preferred});
    }
    if (is_vector) {
      tiles.push_back(
          {kVectors, "reg", "vectors in the register tile", isa_.registers / 8, isa_.registers / 2});
      tiles.push_back(lane_tile(axis, isa_));
    } else if (axis.name == row_axis(stage_, choice_.vector_axis)) {
      tiles.push_back(
          {kRows, "reg", "rows in the register tile", reuse_ ? 6 : 1, reuse_ ? isa_.registers - 2 : 8});
    }
    if (!reuse_) {
      int64_t covered = 1;
      for (const Tile& tile : tiles) covered *= tile.preferred;
      for (const Axis& inner : std::span(stage_.axes).subspan(position + 1)) covered *= inner.extent;
      for (const Axis& reduced : stage_.reduce_axes) covered *= std::min<int64_t>(reduced.extent, 8);
      tiles.front().preferred = std::max<int64_t>(kElementsInTask / covered, 1);
    }
    tiling_.place(axis, kParallel, tiles);
  }

  /// Only the panels' totals are added up in doubles, so that the register tile keeps its speed.
  int64_t longest_float_panel(const Axis& axis) const {
    const double terms_in_step =
        kMostUnrolledSteps * point_count(stage_.reduce_axes) / static_cast<double>(axis.extent);
    return static_cast<int64_t>(std::max(kLongestFloatProduct / terms_in_step, 1.0));
  }

  void place_reduction(const Axis& axis) {
    const Axis& longest = *std::ranges::max_element(stage_.reduce_axes, {}, &Axis::extent);
    const bool panelled = reuse_ && &axis == &longest && axis.extent >= kShortestPanelledAxis;
    std::vector<Tile> tiles;
    if (panelled) {
      tiles.push_back({kReduce, "panel", "reduction steps between spills of the tile",
                       &axis == &stage_.reduce_axes.back() ? 64 : 256});
      if (sums_in_doubles(stage_)) tiles.back().largest = longest_float_panel(axis);
    }
    if (axis.name == choice_.vector_axis) {
      tiles.push_back(lane_tile(axis, isa_));
    } else if (&axis == &stage_.reduce_axes.back() ||
               (&axis >= &longest && axis.extent <= kLongestUnrolledWindow)) {
      tiles.push_back({kUnroll, "unroll", "unrolled reduction steps",
                       &axis == &stage_.reduce_axes.back() ? 4 : 1, kMostUnrolledSteps, true});
    }
    tiling_.place(axis, panelled ? kPanel : kReduce, tiles);
  }

  void stage_operand(const Access& operand) {
    const Staging staging = staging_of(computation_, stage_, operand, choice_);
    switch (staging) {
      case Staging::InPlace: return;
      case Staging::PackedAhead:
        sketch_.steps.emplace_back(
            Pack{name_, operand.tensor, "", is_large(operand) ? tiling_.last_loop_through(kStrip) : ""});
        return;
      case Staging::PackedInTile:
        sketch_.steps.emplace_back(Pack{name_, operand.tensor, tiling_.last_loop_through(kPanel)});
        return;
      case Staging::PaddedInTile:
      case Staging::RowsInPanel: break;
    }
    const bool pads = staging == Staging::PaddedInTile;
    const std::string copy = computation_.fresh_name(knob_prefix(computation_, stage_) + operand.tensor +
                                                     (pads ? "_pad" : "_rows"));
    std::vector<Axis> axes;
    for (const int64_t size : computation_.tensor(operand.tensor).shape) {
      axes.push_back({copy_axis(axes.size()), size});
    }
    sketch_.steps.emplace_back(CacheRead{name_, operand.tensor, copy});
    const ComputeAt site{copy, name_, tiling_.last_loop_through(pads ? kParallel : kPanel), false,
                         pads ? 0 : kRowPadding};
    attach(sketch_, site, axes, {}, axes.back().name, lane_tile(axes.back(), isa_));
  }

  Sketch& sketch_;
  const Computation& computation_;
  const Stage& stage_;
  std::string name_;
  CpuChoice choice_;
  const InstructionSet& isa_;
  bool reuse_;
  Tiling tiling_;
  bool copies_rows_ = false;
  bool streams_weights_ = false;
};

/// Whether the temporaries of one row fit a thread's scratch memory.
bool rows_are_short(const Computation& computation, const std::vector<Axis>& rows) {
  constexpr double kMostFloats = 1 << 20;
  double floats = 0;
  for (const Tensor& tensor : computation.tensors) {
    if (tensor.role == Role::Temporary) floats += static_cast<double>(element_count(tensor.shape));
  }
  return floats / point_count(rows) <= kMostFloats;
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
    return axis.extent < 4 * lanes ? lane_tile(axis, isa) : Tile::of(kLanes, width);
  };
  Tiling tiling(sketch, output.target.tensor, "");
  for (const Axis& axis : output.axes) {
    if (!is_row(axis)) {
      tiling.place(axis, kCache,
                   &axis == &output.axes.back() ? std::vector{lanes_along(axis)} : std::vector<Tile>{});
    } else if (axis.name == rows.back().name) {
      tiling.place(axis, kParallel,
                   {{kTask, "task", "groups of rows in one parallel task", 8},
                    {kStrip, "group", "rows that pass each stage together", 2, 16}});
    } else {
      tiling.place(axis, kParallel, {{kTask, "task", "rows in one parallel task", 1}});
    }
  }
  for (const Axis& axis : output.reduce_axes) tiling.place(axis, kReduce);
  tiling.finish(band_kinds());
  sketch.steps.emplace_back(HandleTails{output.target.tensor, TailPolicy::Peel});
  for (const Stage& stage : std::span(computation.stages).first(computation.stages.size() - 1)) {
    const Axis& along =
        is_row(stage.axes.back()) && stage.reduces() ? stage.reduce_axes.back() : stage.axes.back();
    const ComputeAt site{stage.target.tensor, output.target.tensor, tiling.last_loop_through(kTask)};
    attach(sketch, site, stage.axes, stage.reduce_axes,
           &along == &stage.axes.back() && is_row(along) ? "" : along.name, lanes_along(along));
  }
  return sketch;
}

}  // namespace

std::vector<Sketch> cpu_sketches(const Computation& computation, const InstructionSet& isa) {
  const Stage& heaviest = heaviest_stage(computation);
  const std::vector<Axis> rows = shared_rows(computation);
  if (!rows.empty() && !has_reuse(heaviest) && rows_are_short(computation, rows)) {
    return {row_by_row(computation, rows, isa)};
  }
  std::vector<Sketch> sketches;
  for (const CpuChoice& choice : cpu_choices(computation, heaviest, isa.lanes)) {
    Sketch sketch{choice.vector_axis.empty() ? "scalar" : choice.name()};
    for (const Stage& stage : computation.stages) {
      const CpuChoice own = &stage == &heaviest ? choice : cpu_choices(computation, stage, isa.lanes).front();
      StageTiler(sketch, computation, stage, own, isa).run();
    }
    sketches.push_back(std::move(sketch));
  }
  for (Sketch& sketch : winograd_sketches(computation, isa)) sketches.push_back(std::move(sketch));
  return sketches;
}

}  // namespace runnel
