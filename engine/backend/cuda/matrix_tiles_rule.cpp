// The sketches for whatever is a product of matrices, convolutions included. A block keeps a pipeline of
// panels in shared memory, and its threads hold a tile of sums: by a matrix instruction where one fits, and
// else by plain multiply-adds. At batch 1 there are too few results to go round, so the depth is divided too:
// among the slices of a block, and in the sketches that are split, among blocks.

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "engine/backend/cuda/matrix_form.h"
#include "engine/backend/cuda/rules.h"
#include "engine/schedule/structure.h"

namespace runnel::gpu {
namespace {

/// A warp's tile is made of squares of this side, each of two instructions.
constexpr int64_t kSquare = 16;
constexpr int64_t kMaxParts = 16;
/// From here on, neither operand is likely to stay in L2 for a whole row of blocks.
constexpr int64_t kLongSide = 1024;

class MatrixTiling {
 public:
  MatrixTiling(Sketch& sketch, const MatrixForm& form, const Stage& stage,
               const MatrixInstruction* instruction, const GpuFacts& gpu)
      : sketch_(sketch),
        form_(form),
        stage_(stage),
        instruction_(instruction),
        tiling_(sketch, form.product, "") {
    // By default, the tile is the largest that gives each multiprocessor a block.
    const auto results =
        static_cast<uint64_t>(std::clamp<int64_t>(points_of(stage.axes) / gpu.multiprocessors, 1024, 16384));
    const auto bits = std::bit_width(results) - 1;
    side_ = {int64_t{1} << (bits / 2), int64_t{1} << (bits - bits / 2)};
  }

  // The slices go first, so that the threads of a warp share one.
  void apply() {
    const Formula depth = place_depth();
    for (const Axis& axis : std::span(stage_.axes).first(stage_.axes.size() - 2))
      tiling_.place(axis, kBlock, {Tile::of(kVirtual, 1)});
    for (const Panel* panel : {&form_.x, &form_.w}) place_rows(*panel);
    std::map<int, LoopKind> kinds = band_kinds();
    kinds[kPanel] = LoopKind::Pipelined;
    kinds[kReduce] = LoopKind::Unrolled;
    tiling_.finish(kinds);

    const Formula stages =
        sketch_.add_choice("pipeline_stages", "panels that shared memory holds at once", {2, 3, 4, 5}, 3);
    sketch_.steps.insert(
        sketch_.steps.end(),
        {HandleTails{form_.product, TailPolicy::Overrun},
         Pipeline{form_.product, min(stages, ceil_div(stage_.reduce_axes.front().largest(), depth))},
         merging()});
    if (instruction_ != nullptr) sketch_.steps.emplace_back(Tensorize{form_.product, instruction_});
    for (const Panel* panel : {&form_.x, &form_.w}) fetch(*panel, depth);
  }

 private:
  static Tile fixed(int band, int64_t extent) { return {band, "", "", extent}; }
  /// A thread's share of the side of a block's tile, by default. A short sum cannot pay for merging large
  /// tiles.
  int64_t thread_side() const {
    return side_[0] * side_[1] >= 4096 || stage_.reduce_axes.front().largest() >= 256 ? 8 : 4;
  }

  /// Returns the depth of a panel.
  Formula place_depth() {
    const int64_t results = side_[0] * side_[1];
    const int64_t slices =
        instruction_ != nullptr
            ? (results <= 2048 ? 2 : 1)
            : std::max<int64_t>(kPreferredBlockThreads * thread_side() * thread_side() / results, 1);
    std::vector<Tile> tiles{
        {kThread, "slices", "groups of threads that divide the reduction", slices,
         instruction_ != nullptr ? 8 : 32, true},
        {kReduce, "panel", "steps of one slice that are staged at once", slices > 2 ? 2 : 4, 8, true}};
    if (instruction_ != nullptr) tiles.push_back(fixed(kSteps, instruction_->steps));
    tiles.push_back(instruction_ != nullptr ? fixed(kSteps, instruction_->group)
                                            : fixed(kUnroll, kGpuVectorWidth));
    return product(tiling_.place(stage_.reduce_axes.front(), kPanel, tiles));
  }

  void place_rows(const Panel& panel) {
    const bool is_x = &panel == &form_.x;
    const int64_t side = side_[is_x ? 0 : 1];
    std::vector<Tile> tiles;
    if (instruction_ != nullptr) {
      // load_fragments.cpp shows these loops.
      tiles = {{kThread, "warps", "warps of one slice", 2, 8},
               {kVirtual, "squares", "squares of 16 by 16 in a warp's tile", side / 2 / kSquare, 8},
               fixed(is_x ? kFragment : kHalf, 2),
               fixed(kLane, is_x ? 8 : 4)};
      if (!is_x) tiles.push_back(fixed(kFragment, 2));
    } else {
      const int64_t run = panel.transposed ? kGpuVectorWidth : 1;
      tiles = {{kVirtual, "virtual", "virtual threads", thread_side() / run, kSquare / run},
               thread_tile(side / thread_side()),
               fixed(kRegister, run)};
    }
    // Blocks that follow each other share a panel of the larger operand, and walk over the smaller.
    const bool is_long = std::min(form_.x.rows.largest(), form_.w.rows.largest()) >= kLongSide;
    if (is_long && is_x)
      tiles.insert(tiles.begin(), {kGroup, "group", "blocks that start one after the other", 8, 16, true});
    const bool runs_fastest = !is_long && is_x && form_.x.rows.largest() < form_.w.rows.largest();
    tiling_.place(panel.rows, runs_fastest ? kGroup : kBlock, tiles);
  }

  /// The padding puts the rows that a warp writes at once into different banks.
  MergeInRuns merging() const {
    const bool rows_last = stage_.axes.back().name == form_.x.rows.name;
    const int64_t tile = instruction_ != nullptr                      ? kSquare
                         : (rows_last ? form_.x : form_.w).transposed ? kGpuVectorWidth
                                                                      : 1;
    const int64_t widest = std::min(run_of(form_.computation.tensor(form_.product).type), kMaxRegisterRun);
    return {form_.product, common_divisor(stage_.axes.back().extent, std::gcd(tile, widest)),
            rows_last                 ? 4
            : instruction_ != nullptr ? 8
                                      : 0};
  }

  void fetch(const Panel& panel, const Formula& depth) {
    ComputeAt site{panel.stage, form_.product, tiling_.last_loop_through(kPanel), true};
    site.swizzled = instruction_ != nullptr;
    // Rows of an odd number of runs start in different banks.
    if (!site.swizzled && !panel.transposed)
      site.row_padding = (1 - mod(floor_div(depth, kGpuVectorWidth), 2)) * kGpuVectorWidth;
    sketch_.steps.emplace_back(site);

    std::vector<Axis> axes = std::ranges::find(form_.computation.stages, panel.stage, [](const Stage& stage) {
                               return stage.target.tensor;
                             })->axes;
    const std::string last = axes.back().name;
    if (panel.lies_along_rows != panel.transposed) std::swap(axes.back(), axes.end()[-2]);
    Tiling dealing(sketch_, panel.stage, "");
    for (const Axis& axis : axes)
      dealing.place(axis, kTeam,
                    axis.name == last ? std::vector{fixed(kRegister, panel.run)} : std::vector<Tile>{});
    dealing.finish({{kTeam, LoopKind::Cooperative},
                    {kRegister, panel.is_gathered ? LoopKind::Unrolled : LoopKind::Vector}});
  }

  Sketch& sketch_;
  const MatrixForm& form_;
  const Stage& stage_;
  const MatrixInstruction* instruction_;
  Tiling tiling_;
  std::array<int64_t, 2> side_{};
};

Sketch sketch_of(const MatrixForm& form, const FormChoices& choices, const Target& target) {
  Sketch sketch{.name = fmt::format("{}_tiles{}{}", choices.instruction != nullptr ? "mma" : "matrix",
                                    choices.copies_inputs ? "_copied" : "",
                                    form.parts > 1 ? fmt::format("_split_{}", form.parts) : ""),
                .restated = form.computation,
                .arithmetic_rate = choices.instruction != nullptr ? choices.instruction->rate(target) : 1,
                .pretrained = false};
  for (const Stage& stage : form.computation.stages) {
    const std::string& name = stage.target.tensor;
    if (name == form.product) {
      MatrixTiling(sketch, form, stage, choices.instruction, target.gpu).apply();
    } else if (const auto helper = form.helpers.find(name); helper != form.helpers.end()) {
      const auto along = std::ranges::find(stage.axes, helper->second, &Axis::name);
      const int64_t widest = stage.reduces() ? kGpuVectorWidth : run_of(form.computation.tensor(name).type);
      bind_plainly(sketch, stage, helper->second,
                   along == stage.axes.end() ? 1 : common_divisor(along->extent, widest));
    } else if (name != form.x.stage && name != form.w.stage) {
      bind_beside(sketch, form.computation, stage);
    }
  }
  return sketch;
}

}  // namespace

void matrix_tiles_rule(const Computation& computation, const Target& target, std::vector<Sketch>& sketches) {
  const Stage& stage = heaviest_stage(computation);
  const std::optional<Contraction> matrices = matrices_of(computation, stage);
  if (!matrices) return;
  const std::vector<MatrixUse> uses = instructions_for(computation, stage, target);
  // Splitting is worth a try if tiles of 64 by 64 would leave multiprocessors without two blocks.
  const int64_t parts = std::min(
      int64_t{2} * target.gpu.multiprocessors / tiles_needed(points_of(stage.axes), int64_t{64} * 64),
      kMaxParts);
  for (const int64_t most_parts : std::set{int64_t{1}, std::max<int64_t>(parts, 1)}) {
    for (const bool copies_inputs : {false, true}) {
      const FormChoices choices{uses.empty() ? nullptr : uses.front().instruction, copies_inputs, most_parts};
      if (const std::optional<MatrixForm> form =
              matrix_form(computation, static_cast<size_t>(&stage - computation.stages.data()), choices))
        sketches.push_back(sketch_of(*form, choices, target));
    }
  }
}

}  // namespace runnel::gpu
