#include <algorithm>

#include "engine/backend/cpu/choices.h"
#include "engine/backend/cpu/rules.h"
#include "engine/schedule/structure.h"
#include "engine/schedule/summation.h"

namespace runnel::cpu {
namespace {

/// A shorter reduction axis is not worth cutting into panels.
constexpr int64_t kMinPanelledAxisLength = 32;
/// Taps this few are too short a loop, if no long one lies inside them.
constexpr int64_t kMaxUnrolledWindowLength = 3;
constexpr int64_t kMaxUnrolledSteps = 8;

/// A default work item of a stage without reuse covers about this many output elements.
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
    if (point_count(stage_.reduce_axes) >= kMinPrefetchingReductionLength && is_large(stage_.target))
      sketch_.steps.emplace_back(PrefetchResults{name_});
    for (const Access& operand : operands_of(stage_)) stage_operand(operand);
  }

 private:
  bool is_large(const Access& operand) const { return cpu::is_large(computation_.tensor(operand.tensor)); }

  void place_spatial(size_t position) {
    const Axis& axis = stage_.axes[position];
    const bool is_vector = axis.name == choice_.vector_axis;
    std::vector<Tile> tiles{{kWorkItem, "task", "tiles in one work item", 1}};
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
      for (const Axis& inner : std::span(stage_.axes).subspan(position + 1)) covered *= inner.largest();
      for (const Axis& reduced : stage_.reduce_axes) covered *= std::min<int64_t>(reduced.largest(), 8);
      tiles.front().preferred = std::max<int64_t>(kElementsInTask / covered, 1);
    }
    tiling_.place(axis, kParallel, tiles);
  }

  /// Only the panels' totals are added up in doubles, so that the register tile keeps its speed.
  int64_t longest_float_panel(const Axis& axis) const {
    const double terms_in_step =
        kMaxUnrolledSteps * point_count(stage_.reduce_axes) / static_cast<double>(axis.largest());
    return static_cast<int64_t>(std::max(kMaxFloatProductLength / terms_in_step, 1.0));
  }

  void place_reduction(const Axis& axis) {
    const Axis& longest = *std::ranges::max_element(stage_.reduce_axes, {}, &Axis::largest);
    const bool panelled = reuse_ && &axis == &longest && axis.largest() >= kMinPanelledAxisLength;
    std::vector<Tile> tiles;
    if (panelled) {
      tiles.push_back({kReduce, "panel", "reduction steps between spills of the tile",
                       &axis == &stage_.reduce_axes.back() ? 64 : 256});
      if (sums_in_doubles(computation_.tensors, stage_)) tiles.back().largest = longest_float_panel(axis);
    }
    if (axis.name == choice_.vector_axis) {
      tiles.push_back(lane_tile(axis, isa_));
    } else if (&axis == &stage_.reduce_axes.back() ||
               (&axis >= &longest && axis.largest() <= kMaxUnrolledWindowLength)) {
      tiles.push_back({kUnroll, "unroll", "unrolled reduction steps",
                       &axis == &stage_.reduce_axes.back() ? 4 : 1, kMaxUnrolledSteps, true});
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

    const ComputeAt site{copy, name_, tiling_.last_loop_through(pads ? kParallel : kPanel), false,
                         pads ? 0 : kRowPadding};
    copy_at(sketch_, site, computation_.tensor(operand.tensor),
            [&](const Axis& row) { return lane_tile(row, isa_); });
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

}  // namespace

void tiled_rule(const Computation& computation, const Target& target, std::vector<Sketch>& sketches) {
  if (!sketches.empty()) return;  // Rows, or a matrix instruction, do better wherever they can be used.
  const InstructionSet& isa = target.isa();
  const Stage& heaviest = heaviest_stage(computation);
  for (const CpuChoice& choice : cpu_choices(computation, heaviest, isa.lanes)) {
    Sketch sketch{choice.vector_axis.empty() ? "scalar" : choice.name()};
    for (const Stage& stage : computation.stages) {
      const CpuChoice own = &stage == &heaviest ? choice : cpu_choices(computation, stage, isa.lanes).front();
      StageTiler(sketch, computation, stage, own, isa).run();
    }
    sketches.push_back(std::move(sketch));
  }
}

}  // namespace runnel::cpu
