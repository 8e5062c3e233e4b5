// A warp, or a few, for each row: of a softmax or a norm, or of the weights that one row of input meets. Its
// threads take the row in runs of up to 16 bytes, and add up by shuffles. What a later stage needs of an
// earlier one is a number in a register, or a row in shared memory. Such a row may also be written out again
// for each reader, which costs nothing once the compiler sees it twice.

#include <algorithm>
#include <bit>

#include "engine/backend/cuda/rules.h"
#include "engine/schedule/fuse_in_tile.h"
#include "engine/schedule/structure.h"

namespace runnel::gpu {
namespace {

constexpr size_t kMaxInlinedNodes = 400;

/// The computation without the temporaries that do not reduce, unless its expressions would grow too large.
std::optional<Computation> with_only_reductions_kept(Computation computation) {
  for (auto stage = computation.stages.begin(); stage + 1 != computation.stages.end();) {
    if (stage->reduces()) {
      ++stage;
      continue;
    }
    for (Stage& reader : std::span(stage + 1, computation.stages.end())) {
      reader = with_inlined(reader, computation, *stage);
      if (node_count(reader.term + reader.result) > kMaxInlinedNodes) return {};
    }
    const auto position = stage - computation.stages.begin();
    remove_stage(computation, stage->target.tensor);
    stage = computation.stages.begin() + position;
  }
  return computation;
}

/// The longest that divides the axis, leaves work for a whole warp, and fits an access to the largest
/// operand.
int64_t run_along(const Computation& computation, const Axis& axis, int64_t work) {
  const Tensor largest = std::ranges::max(computation.arguments(), {}, [](const Tensor& tensor) {
    return element_count(tensor.shape).largest();
  });
  const auto enough = std::bit_floor(static_cast<uint64_t>(tiles_needed(work, kWarpSize)));
  return common_divisor(axis.extent, std::min(run_of(largest.type), static_cast<int64_t>(enough)));
}

/// Whether an earlier stage leaves more than one number for a row.
bool needs_shared_memory(std::span<const Stage> stages, const std::vector<Axis>& rows) {
  return std::ranges::any_of(stages.first(stages.size() - 1),
                             [&](const Stage& stage) { return stage.axes.size() > rows.size(); });
}

/// One launch for a group of the sketch's stages.
void tile_rows(Sketch& sketch, const Group& group, const std::vector<Axis>& rows, const std::string& prefix) {
  const Computation& computation = sketch.restated.value();
  const std::vector<Stage> stages = stages_of(computation, group);
  const bool uses_shared = needs_shared_memory(stages, rows);
  int64_t most_runs = 1;
  const auto tile = [&](const Stage& stage, bool is_host) {
    const int64_t work =
        stage.reduces() ? points_of(stage.reduce_axes) : points_of(stage.axes) / points_of(rows);
    // Threads that each took a run of shared memory would meet in its banks.
    const int64_t run = uses_shared ? 1 : run_along(computation, stage.all_axes().back(), work);
    const RowRole role{.rows = rows, .is_host = is_host, .shares_block = !uses_shared, .run = run};
    tile_stage(sketch, stage, row_hierarchy(stage, role), prefix);
    most_runs = std::max(most_runs, work / run);
  };
  tile(stages.back(), true);
  fuse_in_tile(sketch, computation, group, [&](const Stage& member) {
    tile(member, false);
    return ComputeAt{.stage = member.target.tensor,
                     .consumer = group.back(),
                     .loop = kTeamLoop,
                     .shared = member.axes.size() > rows.size()};
  });

  // No more threads than cover a row in one turn, and by default each has four.
  std::vector<int64_t> sizes{kWarpSize};
  while (sizes.back() < std::min<int64_t>(most_runs, kMaxBlockThreads)) sizes.push_back(2 * sizes.back());
  const Formula threads = sketch.add_choice(prefix + "team_size", "threads that share a row", sizes,
                                            std::clamp<int64_t>(most_runs / 4, kWarpSize, 256));
  sketch.steps.emplace_back(FormTeam{.stage = group.back(), .threads = threads});
}

/// Rows give up all reuse between results, which matters little where they are few.
bool loses_little_reuse(const Computation& computation, const Stage& stage) {
  const int64_t few = points_of(stage.reduce_axes) / (matrices_of(computation, stage) ? 2 : 1);
  return stage.axes.size() <= 1 || points_of(stage.axes) <= few || !has_reuse(stage);
}

/// A short reduction would leave most of a warp idle.
bool suits_rows(const Computation& computation, const Stage& stage) {
  return points_of(stage.reduce_axes) >= kWarpSize / 2 && loses_little_reuse(computation, stage);
}

/// Lays each constant that the reduction strides through out along it.
void pack_along_reduction(Sketch& sketch, const Stage& stage) {
  const Computation& computation = sketch.restated.value();
  for (const Access& operand : operands_of(stage)) {
    const Tensor& tensor = computation.tensor(operand.tensor);
    const bool is_strided = step_length(operand, tensor.shape, stage.reduce_axes.back().name, 0) > 1;
    if (tensor.role == Role::Constant && is_strided && packs_compactly(computation, stage, operand))
      sketch.steps.emplace_back(Pack{.stage = stage.target.tensor, .tensor = tensor.name, .untiled = true});
  }
}

Sketch all_in_one_launch(const std::string& name, const Computation& computation,
                         const std::vector<Axis>& rows) {
  Sketch sketch{.name = name, .restated = computation, .pretrained = false};
  tile_rows(sketch, ways_to_cut(computation).front().groups.front(), rows, "");
  return sketch;
}

}  // namespace

void bind_untiled(Sketch& sketch, const Stage& stage, const std::string& prefix) {
  if (!suits_rows(sketch.restated.value(), stage))
    return bind_directly(sketch, stage, prefix, has_reuse(stage) && allows_runs(stage));
  if (can_stage(sketch.restated.value(), stage)) pack_along_reduction(sketch, stage);
  tile_rows(sketch, {stage.target.tensor}, stage.axes, prefix);
}

void rows_rule(const Computation& computation, const Target& target, std::vector<Sketch>& sketches) {
  const Stage& heaviest = heaviest_stage(computation);
  const std::vector<Axis> rows = shared_rows(computation);
  const bool can_fuse = !rows.empty() && !has_reuse(heaviest) && !computation.stages.back().reduces();
  // With a block for each row, few rows leave the GPU idle.
  bool prefers_unfused = !can_fuse || points_of(rows) < target.gpu.multiprocessors;
  if (can_fuse) {
    const std::optional<Computation> inlined = with_only_reductions_kept(computation);
    if (inlined && !needs_shared_memory(inlined->stages, rows)) {
      sketches.push_back(all_in_one_launch("warp_rows", *inlined, rows));
      prefers_unfused = false;
    }
    if (needs_shared_memory(computation.stages, rows) || !inlined)
      sketches.push_back(all_in_one_launch("rows", computation, rows));
  }

  const auto suits = [&](const Stage& stage) { return suits_rows(computation, stage); };
  if (std::ranges::none_of(computation.stages, suits) || !loses_little_reuse(computation, heaviest)) return;
  Sketch sketch{.name = computation.stages.size() == 1 ? "warp_rows" : "warp_rows_unfused",
                .restated = computation,
                .pretrained = false};
  for (const Stage& stage : computation.stages) bind_untiled(sketch, stage, knob_prefix(computation, stage));
  // Where there is just one row of results, it comes before the tiled sketches.
  const bool is_default = prefers_unfused && (can_fuse || heaviest.axes.size() <= 1);
  sketches.insert(is_default ? sketches.begin() : sketches.end(), std::move(sketch));
}

}  // namespace runnel::gpu
