// At batch 1 a layer has too few results to give every GPU thread a large register tile. So the threads of a
// block also divide the reduction into slices, and add up their tiles at the end. Wherever an operand allows
// it, tiles are built from runs of four floats, which take one instruction to fetch and one to load.

#include <algorithm>

#include "engine/backend/cuda/rules.h"
#include "engine/formula/rewrite.h"
#include "engine/schedule/structure.h"

namespace runnel::gpu {
namespace {

constexpr int64_t kMaxSlices = 64;
constexpr int64_t kMaxResultsAlongAxis = 16;
/// A reduction axis up to this length is staged whole.
constexpr int64_t kMaxWholeAxisLength = 32;
constexpr int64_t kWellDivisible = 16;

/// The longest axis of a constant along which its reader reuses another operand.
const Axis* packing_axis(const Stage& stage, const Access& operand) {
  const Axis* longest = nullptr;
  for (const Axis& axis : stage.axes) {
    if (!operand.mentions(axis.name) || !reuses_along(stage, axis)) continue;
    if (longest == nullptr || axis.largest() > longest->largest()) longest = &axis;
  }
  return longest;
}

/// It runs once, so it gets no knobs.
void bind_packing(Sketch& sketch, const Stage& stage) {
  Tiling tiling(sketch, stage.target.tensor, "");
  for (const Axis& axis : std::span(stage.axes).first(stage.axes.size() - 1)) tiling.place(axis, kBlock);
  tiling.place(stage.axes.back(), kBlock,
               {Tile::of(kThread, std::min(stage.axes.back().largest(), kPreferredBlockThreads))});
  tiling.finish(band_kinds());
}

/// The axis along which `operand` lies in aligned runs, or an empty string.
std::string run_axis(const Computation& computation, const Stage& stage, const Access& operand) {
  if (operand.indices.empty() || operand.fill != 0 ||
      computation.tensor(operand.tensor).shape.back() % kGpuVectorWidth != 0) {
    return {};
  }
  const std::optional<LinearForm> form = linear_form(operand.indices.back(), stage.axis_names());
  if (!form || !mod(form->offset, kGpuVectorWidth).is(0)) return {};
  std::string found;
  for (const auto& [name, step] : form->coefficients) {
    if (mod(step, kGpuVectorWidth).is(0)) continue;
    if (!step.is(1) || !found.empty()) return {};
    found = name;
  }
  const auto reduced = std::ranges::find(stage.reduce_axes, found, &Axis::name);
  return reduced == stage.reduce_axes.end() || reduced->extent % kGpuVectorWidth == 0 ? found : "";
}

/// Whether neighbours along `axis` read some of the same elements, as the positions and taps of a filter do.
bool slides(const Stage& stage, const Axis& axis) {
  for (const Access& access : loads_of(stage.term)) {
    for (const Formula& index : access.indices) {
      const auto within = [&](const Axis& other) { return mentions(index, other.name); };
      if (within(axis) && std::ranges::any_of(stage.axes, within) &&
          std::ranges::any_of(stage.reduce_axes, within)) {
        return true;
      }
    }
  }
  return false;
}

class SlicedTiling {
 public:
  SlicedTiling(Sketch& sketch, const Computation& computation, const Stage& stage)
      : sketch_(sketch), computation_(computation), stage_(stage), tiling_(sketch, stage.target.tensor, "") {
    for (const Access& operand : operands_of(stage)) runs_[run_axis(computation, stage, operand)] = 1;
  }

  // The slices go first, so that the threads of a warp share one.
  void apply() {
    const Axis& longest = *std::ranges::max_element(stage_.reduce_axes, {}, &Axis::largest);
    for (const Axis& axis : stage_.reduce_axes) place_reduction(axis, &axis == &longest);
    for (const Axis& axis : stage_.axes) place_results(axis);
    std::map<int, LoopKind> kinds = band_kinds();
    kinds[kPanel] = LoopKind::Pipelined;
    tiling_.finish(kinds);
    sketch_.steps.emplace_back(HandleTails{stage_.target.tensor, TailPolicy::Overrun});
    sketch_.steps.emplace_back(UnrollUpTo{
        stage_.target.tensor, sketch_.add_choice("unroll_limit", "statements that the compiler may unroll to",
                                                 {128, 256, 512, 1024}, 512)});
    for (const Access& operand : operands_of(stage_)) fetch(operand);
  }

 private:
  void place_reduction(const Axis& axis, bool sliced) {
    const bool in_runs = runs_.contains(axis.name);
    const Tile run{kUnroll, "", "", in_runs ? kGpuVectorWidth : 1};
    if (!sliced && !axis.extent.varies() && axis.largest() <= kMaxWholeAxisLength) {
      const bool is_last_tap = &axis == &stage_.reduce_axes.back() && axis.largest() <= kMaxRegisterRun;
      tiling_.place(axis, is_last_tap && !in_runs ? kUnroll : kReduce,
                    in_runs ? std::vector{run} : std::vector<Tile>{});
      if (in_runs) runs_[axis.name] = axis.extent / kGpuVectorWidth;
      return;
    }
    const int64_t others = points_of(stage_.reduce_axes) / axis.largest();
    // A ragged panel has loops of unknown length, which compile and run slowly. Only odd sizes are worth
    // that.
    const bool divides = axis.extent % kWellDivisible == 0;
    std::vector<Tile> tiles{{kReduce, "panel", "steps of one slice that are staged at once",
                             std::max<int64_t>(16 / run.preferred / others, 1), kMaxElements, divides},
                            run};
    if (sliced)
      tiles.insert(tiles.begin(), {kThread, "slices", "groups of threads that divide the reduction", 4,
                                   kMaxSlices, divides});
    const std::vector<Formula> extents = tiling_.place(axis, kPanel, tiles);
    if (in_runs)
      runs_[axis.name] =
          min(product(std::span(extents).first(extents.size() - 1)), axis.largest() / kGpuVectorWidth);
  }

  void place_results(const Axis& axis) {
    const bool in_runs = runs_.contains(axis.name);
    const bool innermost = &axis == &stage_.axes.back();
    const Tile run{kRegister, "", "", in_runs ? kGpuVectorWidth : 1};
    if (!reuses_along(stage_, axis)) {
      tiling_.place(axis, kBlock, {thread_tile(innermost ? kWarpSize : 1), run});
    } else if (!in_runs && slides(stage_, axis)) {
      tiling_.place(
          axis, kBlock,
          {thread_tile(innermost ? 2 : 4),
           {kRegister, "reg", "adjacent results of a thread", innermost ? 4 : 1, kMaxResultsAlongAxis}});
    } else {
      const bool is_long = axis.largest() >= kMaxResultsAlongAxis;
      tiling_.place(axis, kBlock,
                    {{kVirtual, "virtual", "virtual threads", is_long ? kGpuVectorWidth / run.preferred : 1,
                      kMaxResultsAlongAxis / run.preferred},
                     thread_tile(is_long ? 8 : 1),
                     run});
    }
  }

  void fetch(const Access& operand) {
    ComputeAt site{computation_.fresh_name(operand.tensor + "_shared"), stage_.target.tensor,
                   tiling_.last_loop_through(kPanel), true};
    const std::string along = run_axis(computation_, stage_, operand);
    // Rows of an odd number of runs start in different banks.
    site.row_padding =
        along.empty() ? choose_padding(sketch_, operand) : (1 - mod(runs_.at(along), 2)) * kGpuVectorWidth;
    fetch_cooperatively(sketch_, site, operand, along.empty() ? 1 : kGpuVectorWidth);
  }

  Sketch& sketch_;
  const Computation& computation_;
  const Stage& stage_;
  Tiling tiling_;
  /// By axis that has runs: those in a staged row, or 1 if the threads of a warp all read the same row.
  std::map<std::string, Formula> runs_;
};

}  // namespace

void sliced_tiles_rule(const Computation& computation, const Target& /*target*/,
                       std::vector<Sketch>& sketches) {
  const Stage& heaviest = heaviest_stage(computation);
  if (!can_stage(computation, heaviest) || has_tensor_cores(sketches)) return;
  Sketch& sketch = sketches.emplace_back(Sketch{.name = "sliced_tiles", .pretrained = false});
  const Computation restated = with_packed_constants(
      computation, static_cast<size_t>(&heaviest - computation.stages.data()), packing_axis);
  for (const Stage& stage : restated.stages) {
    if (restated.tensor(stage.target.tensor).role == Role::Derived) {
      bind_packing(sketch, stage);
    } else if (stage.target.tensor == heaviest.target.tensor) {
      SlicedTiling(sketch, restated, stage).apply();
    } else {
      bind_beside(sketch, restated, stage);
    }
  }
  sketch.restated = restated;
}

}  // namespace runnel::gpu
