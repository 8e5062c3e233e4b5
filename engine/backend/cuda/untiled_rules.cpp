// The sketches without register tiles, for stages that have little reuse or none.
#include "engine/backend/cuda/rules.h"
#include "engine/schedule/contraction.h"
#include "engine/schedule/structure.h"

namespace runnel::gpu {
namespace {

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
  Sketch sketch{.name = "rows", .pretrained = false};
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

}  // namespace

void rows_rule(const Computation& computation, const Target& /*target*/, std::vector<Sketch>& sketches) {
  const std::vector<Axis> rows = shared_rows(computation);
  if (!rows.empty() && !has_reuse(heaviest_stage(computation)) && !computation.stages.back().reduces()) {
    sketches.push_back(block_for_each_row(computation, rows));
  }
}

// Where there is just one row of outputs, it comes before the tiled sketches.
void teams_rule(const Computation& computation, const Target& /*target*/, std::vector<Sketch>& sketches) {
  const Stage& heaviest = heaviest_stage(computation);
  if (std::ranges::none_of(computation.stages, suits_a_team) || !loses_little_reuse(heaviest) ||
      has_tensor_cores(sketches))
    return;
  const bool promising = heaviest.axes.size() <= 1 && shared_rows(computation).empty();
  Sketch& sketch =
      *sketches.insert(promising ? sketches.begin() : sketches.end(), {.name = "teams", .pretrained = false});
  for (const Stage& stage : computation.stages) reduce_in_teams(sketch, computation, stage);
}

void direct_rule(const Computation& computation, const Target& /*target*/, std::vector<Sketch>& sketches) {
  const Stage& heaviest = heaviest_stage(computation);
  const bool has_runs = allows_runs(heaviest) && !matrices_of(computation, heaviest);
  for (const bool in_runs : {true, false}) {
    if (in_runs && !has_runs) continue;
    Sketch& sketch = sketches.emplace_back(Sketch{.name = in_runs ? "runs" : "direct", .pretrained = false});
    for (const Stage& stage : computation.stages) bind_directly(sketch, computation, stage, in_runs);
  }
}

}  // namespace runnel::gpu
