#include "engine/backend/cpu/stage_tiler.h"

#include <algorithm>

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

class StageTiler {
 public:
  StageTiler(Sketch& sketch, const Computation& computation, const Stage& stage, CpuChoice choice,
             const InstructionSet& isa, const Sharing& sharing)
      : sketch_(sketch),
        computation_(computation),
        stage_(stage),
        name_(stage.target.tensor),
        choice_(std::move(choice)),
        isa_(isa),
        sharing_(sharing),
        reuse_(has_reuse(stage)),
        tiling_(sketch, name_, knob_prefix(computation, stage)) {
    for (const Access& operand : operands_of(stage)) {
      const Staging staging = staging_for(operand);
      copies_rows_ |= staging == Staging::RowsInPanel;
      streams_weights_ |= staging == Staging::PackedAhead && is_large(operand);
    }
  }

  std::string run() {
    for (size_t a = 0; a < stage_.axes.size(); ++a) place_spatial(a);
    for (const Axis& axis : stage_.reduce_axes) place_reduction(axis);
    tiling_.finish(band_kinds());
    sketch_.steps.emplace_back(HandleTails{name_, TailPolicy::Peel});
    if (stage_.reduces()) sketch_.steps.emplace_back(CacheWrite{name_, tiling_.first_loop_from(kReduce)});
    if (point_count(stage_.reduce_axes) >= kMinPrefetchingReductionLength && is_large(stage_.target) &&
        !sharing_.site)
      sketch_.steps.emplace_back(PrefetchResults{name_});
    for (const Access& operand : operands_of(stage_)) stage_operand(operand);
    if (sharing_.site) sketch_.steps.emplace_back(*sharing_.site);
    return item_loop();
  }

 private:
  std::string item_loop() const {
    return sharing_.site ? sharing_.site->loop : tiling_.last_loop_through(kParallel);
  }

  /// A stage inside another's work item has no panels of its own to copy an operand for.
  Staging staging_for(const Access& operand) const {
    const Staging staging = staging_of(computation_, stage_, operand, choice_);
    const bool is_for_panel = staging == Staging::PackedInTile || staging == Staging::RowsInPanel;
    return sharing_.boxes.contains(operand.tensor) || (sharing_.site && is_for_panel) ? Staging::InPlace
                                                                                      : staging;
  }
  bool is_large(const Access& operand) const { return cpu::is_large(computation_.tensor(operand.tensor)); }

  void place_spatial(size_t position) {
    const Axis& axis = stage_.axes[position];
    const bool is_vector = axis.name == choice_.vector_axis;
    const int band = !reuses_along(stage_, axis) ? kWorkItem : is_vector ? kStrip : kCache;
    std::vector<Tile> tiles;
    if (is_vector) {
      tiles.push_back(
          {kVectors, "reg", "vectors in the register tile", isa_.registers / 8, isa_.registers / 2});
      tiles.push_back(lane_tile(axis, isa_));
    } else if (axis.name == row_axis(stage_, choice_.vector_axis)) {
      tiles.push_back(
          {kRows, "reg", "rows in the register tile", reuse_ ? 6 : 1, reuse_ ? isa_.registers - 2 : 8});
    }
    if (sharing_.site || sharing_.item_tiles) {
      const bool parts = sharing_.item_tiles && sharing_.item_tiles->contains(axis.name);
      if (parts)
        tiles.insert(tiles.begin(),
                     {band, "item", "register tiles in one work item", sharing_.item_tiles->at(axis.name)});
      tiling_.place(axis, parts ? kParallel : band, tiles);
      return;
    }
    if (band != kWorkItem) {
      const int64_t preferred = is_vector ? (copies_rows_ ? 8 : 1) : (streams_weights_ ? 32 : 8);
      tiles.insert(tiles.begin(), {band, "cache", "register tiles that share a panel", preferred});
    }
    tiles.insert(tiles.begin(), {kWorkItem, "task", "tiles in one work item", 1});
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
    const Staging staging = staging_for(operand);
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

    const ComputeAt site{copy, sharing_.site ? sharing_.site->consumer : name_,
                         pads ? item_loop() : tiling_.last_loop_through(kPanel), false,
                         pads ? 0 : kRowPadding};
    copy_at(sketch_, name_, site, computation_.tensor(operand.tensor),
            [&](const Axis& row) { return lane_tile(row, isa_); });
  }

  Sketch& sketch_;
  const Computation& computation_;
  const Stage& stage_;
  std::string name_;
  CpuChoice choice_;
  const InstructionSet& isa_;
  const Sharing& sharing_;
  bool reuse_;
  Tiling tiling_;
  bool copies_rows_ = false;
  bool streams_weights_ = false;
};

}  // namespace

std::string tile_stage(Sketch& sketch, const Computation& computation, const Stage& stage,
                       const CpuChoice& choice, const InstructionSet& isa, const Sharing& sharing) {
  return StageTiler(sketch, computation, stage, choice, isa, sharing).run();
}

}  // namespace runnel::cpu
