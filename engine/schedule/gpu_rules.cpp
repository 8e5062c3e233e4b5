#include <algorithm>

#include "engine/schedule/gpu_bands.h"
#include "engine/schedule/rules.h"
#include "engine/schedule/structure.h"

namespace runnel {
namespace gpu {
namespace {

constexpr int64_t kMaxVirtualThreads = 8;
/// A shorter reduction leaves most of a warp idle.
constexpr int64_t kShortestTeamReduction = 16;

/// No team is larger than it takes to cover `work`, the length of its reduction, in one turn.
void form_team(Sketch& sketch, const std::string& stage, const std::string& prefix, int64_t work) {
  std::vector<int64_t> sizes{kWarpSize};
  while (sizes.back() < std::min<int64_t>(work, kMaxBlockThreads)) sizes.push_back(2 * sizes.back());
  const int64_t preferred = std::clamp<int64_t>(work / 4, kWarpSize, 256);
  sketch.steps.emplace_back(
      FormTeam{stage, sketch.add_choice(prefix + "team_size", "threads that share a row", sizes, preferred)});
}

bool suits_a_team(const Stage& stage) { return points_of(stage.reduce_axes) >= kShortestTeamReduction; }

/// A block for each output element: its threads split the reduction, and fold their parts.
void reduce_in_teams(Sketch& sketch, const Computation& computation, const Stage& stage) {
  if (!suits_a_team(stage)) return bind_directly(sketch, computation, stage);
  Tiling tiling(sketch, stage.target.tensor, "");
  for (const Axis& axis : stage.axes) tiling.place(axis, kBlock);
  for (const Axis& axis : stage.reduce_axes) tiling.place(axis, kTeam);
  tiling.finish(band_kinds());
  form_team(sketch, stage.target.tensor, knob_prefix(computation, stage), points_of(stage.reduce_axes));
}

/// A block for each row runs all the stages, with the temporaries in shared memory.
Sketch block_for_each_row(const Computation& computation, const std::vector<Axis>& rows) {
  Sketch sketch{"rows"};
  const Stage& output = computation.stages.back();
  int64_t longest_reduction = 1;
  for (const Stage& stage : computation.stages) {
    Tiling tiling(sketch, stage.target.tensor, "");
    for (const Axis& axis : stage.axes) {
      const bool is_row = std::ranges::find(rows, axis.name, &Axis::name) != rows.end();
      tiling.place(axis, is_row || stage.reduces() ? kBlock : kTeam);
    }
    for (const Axis& axis : stage.reduce_axes) tiling.place(axis, kTeam);
    tiling.finish(&stage == &output ? band_kinds() : std::map<int, LoopKind>{{kTeam, LoopKind::Cooperative}});
    longest_reduction = std::max(longest_reduction, points_of(stage.reduce_axes));
    if (&stage != &output) {
      sketch.steps.emplace_back(ComputeAt{stage.target.tensor, output.target.tensor, kTeamLoop, true});
    }
  }
  form_team(sketch, output.target.tensor, "", longest_reduction);
  return sketch;
}

/// Each block stages panels of its operands in shared memory; each thread accumulates a tile in registers.
void tile_through_shared_memory(Sketch& sketch, const Computation& computation, const Stage& stage,
                                bool pipelined) {
  const std::string& name = stage.target.tensor;
  Tiling tiling(sketch, name, "");
  Formula virtual_threads = 1;
  for (const Axis& axis : stage.axes) {
    const bool innermost = &axis == &stage.axes.back();
    if (!reuses_along(stage, axis)) {
      tiling.place(axis, kBlock, {thread_tile(innermost ? kWarpSize : 1), {kRegister, "", "", 1}});
      continue;
    }
    const bool leading = innermost || axis.name == std::ranges::max(stage.axes, {}, &Axis::extent).name;
    const std::vector<Tile> tiles{
        {kVirtual, "virtual", "virtual threads", 1, kMaxVirtualThreads},
        thread_tile(leading ? 16 : 2),
        {kInner, "inner", "runs of adjacent results of a thread", 1, kMaxRegisterRun},
        {kRegister, "reg", "results in such a run", 2, kMaxRegisterRun}};
    virtual_threads *= tiling.place(axis, kBlock, tiles).front();
  }
  for (const Axis& axis : stage.reduce_axes) {
    tiling.place(axis, kPanel,
                 {{kReduce, "panel", "groups of reduction steps staged at once", 8},
                  {kUnroll, "unroll", "reduction steps in a group", 2, 16, true}});
  }
  std::map<int, LoopKind> kinds = band_kinds();
  if (pipelined) kinds[kPanel] = LoopKind::Pipelined;
  tiling.finish(kinds);
  sketch.constraints.push_back({"virtual threads", virtual_threads, kMaxVirtualThreads});
  sketch.steps.emplace_back(HandleTails{name, TailPolicy::Overrun});
  limit_unrolling(sketch, name, "");
  for (const Access& operand : operands_of(stage)) {
    const ComputeAt site{computation.fresh_name(operand.tensor + "_shared"), name,
                         tiling.last_loop_through(kPanel), true, choose_padding(sketch, operand)};
    const Formula width = operand.indices.empty()
                              ? 1
                              : sketch.add_choice(operand.tensor + "_fetch",
                                                  "floats that a thread fetches at once", {1, 2, 4}, 1);
    fetch_cooperatively(sketch, site, operand, width);
  }
}

/// An overrunning tile stays inside its staged box only if the box follows from linear indices.
bool can_stage(const Computation& computation, const Stage& stage) {
  for (const Access& access : loads_of(stage.term)) {
    if (!can_copy(stage, access.tensor)) return false;
    for (const Axis& axis : stage.all_axes()) {
      if (!stride_along(access, computation.tensor(access.tensor).shape, axis.name)) return false;
    }
  }
  return has_reuse(stage) && operands_of(stage).size() == loads_of(stage.term).size();
}

Sketch staged(const Computation& computation, bool pipelined) {
  Sketch sketch{.name = pipelined ? "shared_tiles_pipelined" : "shared_tiles", .pretrained = true};
  for (const Stage& stage : computation.stages) {
    if (&stage == &heaviest_stage(computation)) {
      tile_through_shared_memory(sketch, computation, stage, pipelined);
    } else {
      bind_directly(sketch, computation, stage);
    }
  }
  return sketch;
}

Sketch stage_by_stage(const char* name, const Computation& computation,
                      void (*rule)(Sketch&, const Computation&, const Stage&)) {
  Sketch sketch{name};
  for (const Stage& stage : computation.stages) rule(sketch, computation, stage);
  return sketch;
}

}  // namespace
}  // namespace gpu

std::vector<Sketch> gpu_sketches(const Computation& computation) {
  using namespace gpu;
  const Stage& heaviest = heaviest_stage(computation);
  std::vector<Sketch> sketches;
  if (can_stage(computation, heaviest)) {
    sketches = {sliced_tiles(computation), staged(computation, false), staged(computation, true)};
  }
  const std::vector<Axis> rows = shared_rows(computation);
  if (!rows.empty() && !has_reuse(heaviest) && !computation.stages.back().reduces()) {
    sketches.push_back(block_for_each_row(computation, rows));
  }
  // A team gives up all reuse between outputs, so it is for stages that have little or none.
  const bool few_outputs =
      heaviest.axes.size() <= 1 || points_of(heaviest.axes) <= points_of(heaviest.reduce_axes);
  if (std::ranges::any_of(computation.stages, suits_a_team) && (few_outputs || !has_reuse(heaviest))) {
    const bool promising = heaviest.axes.size() <= 1 && rows.empty();
    sketches.insert(promising ? sketches.begin() : sketches.end(),
                    stage_by_stage("teams", computation, reduce_in_teams));
  }
  sketches.push_back(stage_by_stage("direct", computation, bind_directly));
  return sketches;
}

}  // namespace runnel
