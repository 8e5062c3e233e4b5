// The sketches without register tiles, for stages that have little reuse or none.
#include "engine/backend/cuda/rules.h"
#include "engine/schedule/structure.h"

namespace runnel::gpu {
namespace {

/// A shorter reduction leaves most of a warp idle.
constexpr int64_t kMinTeamReductionLength = 16;

/// No team is larger than it takes to cover `work`, the length of its reduction, in one turn.
void form_team(Sketch& sketch, const std::string& stage, const std::string& prefix, int64_t work) {
  std::vector<int64_t> sizes{kWarpSize};
  while (sizes.back() < std::min<int64_t>(work, kMaxBlockThreads)) sizes.push_back(2 * sizes.back());
  const int64_t preferred = std::clamp<int64_t>(work / 4, kWarpSize, 256);
  sketch.steps.emplace_back(
      FormTeam{stage, sketch.add_choice(prefix + "team_size", "threads that share a row", sizes, preferred)});
}

bool suits_a_team(const Stage& stage) { return points_of(stage.reduce_axes) >= kMinTeamReductionLength; }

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

// A team gives up all reuse between outputs. Where there is just one row of them, it is the default.
void teams_rule(const Computation& computation, const Target& /*target*/, std::vector<Sketch>& sketches) {
  const Stage& heaviest = heaviest_stage(computation);
  const bool few_outputs =
      heaviest.axes.size() <= 1 || points_of(heaviest.axes) <= points_of(heaviest.reduce_axes);
  if (std::ranges::none_of(computation.stages, suits_a_team) || (!few_outputs && has_reuse(heaviest))) return;
  const bool promising = heaviest.axes.size() <= 1 && shared_rows(computation).empty();
  Sketch& sketch =
      *sketches.insert(promising ? sketches.begin() : sketches.end(), {.name = "teams", .pretrained = false});
  for (const Stage& stage : computation.stages) reduce_in_teams(sketch, computation, stage);
}

void direct_rule(const Computation& computation, const Target& /*target*/, std::vector<Sketch>& sketches) {
  Sketch& sketch = sketches.emplace_back(Sketch{.name = "direct", .pretrained = false});
  for (const Stage& stage : computation.stages) bind_directly(sketch, computation, stage);
}

}  // namespace runnel::gpu
