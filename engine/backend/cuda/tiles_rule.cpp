// The sketches with register tiles. A block keeps panels of the operands in shared memory, and its threads
// hold a tile of sums: by a matrix instruction where one fits, and else by plain arithmetic. At batch 1 there
// are too few results to go round, so the reduction is divided too: among the slices of a block, and in the
// sketches that are split, among blocks.

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "engine/backend/cuda/rules.h"
#include "engine/schedule/fuse_in_tile.h"
#include "engine/schedule/instructions.h"
#include "engine/schedule/structure.h"

namespace runnel::gpu {
namespace {

ComputeAt panel_site(const std::string& panel, const Stage& host, const Tiling& tiling) {
  return {.stage = panel,
          .consumer = host.target.tensor,
          .loop = tiling.last_loop_through(kPanel),
          .shared = true};
}

/// Tiles the stage's own axes. A panel is then a region of an operand, and the taps of a filter share it.
void tile_as_written(Sketch& sketch, const Stage& stage, bool sliced) {
  const Tiling tiling = tile_stage(sketch, stage, shared_hierarchy(stage, sliced));
  Formula virtual_threads = 1;
  for (const Axis& axis : stage.axes)
    virtual_threads *= reuses_along(stage, axis) ? tiling.extents.at(axis.name).front() : 1;
  if (!sliced) sketch.constraints.push_back({"virtual threads", virtual_threads, kMaxVirtualThreads});
  limit_unrolling(sketch, stage, "", sliced ? 512 : 64);
  const Computation& computation = sketch.restated.value();
  for (const Access& operand : operands_of(stage)) {
    const std::string& name = operand.tensor;
    Stage panel{.target = {computation.fresh_name(name + "_shared"), {}}, .axes = {}};
    for (const Size& size : computation.tensor(name).shape)
      panel.axes.push_back({copy_axis(panel.axes.size()), size});
    sketch.steps.emplace_back(
        CacheRead{.stage = stage.target.tensor, .tensor = name, .copy = panel.target.tensor});
    ComputeAt site = panel_site(panel.target.tensor, stage, tiling);
    const Formula pad = sketch.add_choice(name + "_pad", "1 + the floats that pad a row in shared memory",
                                          {1, 2, 5}, sliced ? 5 : 2);
    site.row_padding = pad - 1;
    Formula run = 1;
    if (!panel.axes.empty())
      run = sketch.add_choice(name + "_fetch", "floats that a thread fetches at once", {1, 2, 4},
                              sliced ? 4 : 1);
    tile_stage(sketch, panel, panel_hierarchy(panel, panel.axes, run, true));
    sketch.steps.emplace_back(site);
  }
}

/// The padding puts the rows that a warp writes at once into different banks.
MergeInRuns merging_of(const Stage& product, const MatrixForm& form, DataType type) {
  const bool rows_last = product.axes.back().name == form.x.rows.name;
  int64_t tile = (rows_last ? form.x : form.w).transposed ? kGpuVectorWidth : 1;
  int64_t padding = 0;
  if (form.instruction != nullptr) {
    tile = kSquare;
    padding = 8;
  }
  const int64_t widest = std::gcd(tile, std::min(run_of(type), kMaxRegisterRun));
  return {.stage = form.product,
          .run = common_divisor(product.axes.back().extent, widest),
          .row_padding = rows_last ? 4 : padding};
}

void tile_matrices(Sketch& sketch, const MatrixForm& form, const std::string& prefix, const GpuFacts& gpu) {
  const Computation& computation = sketch.restated.value();
  const Stage& stage = computation.stage(form.product);
  const Tiling tiling = tile_stage(sketch, stage, matrix_hierarchy(stage, form, gpu), prefix);
  const Axis& reduction = stage.reduce_axes.front();
  const Formula depth = product(tiling.extents.at(reduction.name));
  const Formula copies = sketch.add_choice(prefix + "pipeline_stages",
                                           "panels that shared memory holds at once", {2, 3, 4, 5}, 3);
  sketch.steps.emplace_back(
      Pipeline{.stage = form.product, .copies = min(copies, ceil_div(reduction.largest(), depth))});
  sketch.steps.emplace_back(merging_of(stage, form, computation.tensor(form.product).type));
  fuse_in_tile(sketch, computation, {form.x.stage, form.w.stage, form.product}, [&](const Stage& filling) {
    const Panel& panel = filling.target.tensor == form.x.stage ? form.x : form.w;
    ComputeAt site = panel_site(panel.stage, stage, tiling);
    site.swizzled = form.instruction != nullptr;
    // Rows of an odd number of runs start in different banks.
    if (!site.swizzled && !panel.transposed)
      site.row_padding = (1 - mod(floor_div(depth, kGpuVectorWidth), 2)) * kGpuVectorWidth;
    std::vector<Axis> order = filling.axes;
    if (panel.lies_along_rows != panel.transposed) std::swap(order.back(), order.end()[-2]);
    tile_stage(sketch, filling, panel_hierarchy(filling, order, panel.run, !panel.is_gathered));
    if (panel.packed_as) {
      const std::string constant = filling.loads().front().tensor;
      sketch.steps.emplace_back(
          Pack{.stage = panel.stage, .tensor = constant, .untiled = true, .type = panel.packed_as});
    }
    return site;
  });
  for (const auto& [name, along] : form.helpers) {
    const Stage& helper = computation.stage(name);
    const Size length = std::ranges::find(helper.axes, along, &Axis::name)->extent;
    const int64_t widest = helper.reduces() ? kGpuVectorWidth : run_of(computation.tensor(name).type);
    tile_stage(sketch, helper, helper_hierarchy(helper, along, common_divisor(length, widest)));
  }
}

/// Schedules all stages but `left_out`: each product as matrices, and the others without tiles. It gives
/// nothing if one of the choices applies to no product.
std::optional<Sketch> in_matrix_form(const Computation& computation, const Target& target,
                                     const FormChoices& choices, const Stage* left_out = nullptr) {
  Sketch sketch{.name = "matrix_tiles", .restated = computation, .pretrained = false};
  std::vector<const Stage*> untiled;
  bool has_copied = false, has_fused = false;
  int64_t parts = 1;
  for (const Stage& stage : computation.stages) {
    if (&stage == left_out) continue;
    std::optional<MatrixForm> form;
    if (matrices_of(computation, stage))
      form = restate_as_matrices(*sketch.restated, computation, stage, choices, target);
    if (!form) {
      untiled.push_back(&stage);
      continue;
    }
    tile_matrices(sketch, *form, knob_prefix(computation, stage), target.gpu);
    has_copied |= form->has_copies;
    has_fused |= form->has_producers;
    parts = std::max(parts, form->parts);
    if (form->instruction == nullptr) continue;
    sketch.name = "mma_tiles";
    sketch.arithmetic_rate = std::max(sketch.arithmetic_rate, form->instruction->rate(target));
  }
  const bool has_no_product = left_out == nullptr && untiled.size() == computation.stages.size();
  if (has_no_product || has_copied != choices.copies_inputs || has_fused != choices.fuses_producers ||
      (parts > 1) != choices.splits)
    return {};
  for (const Stage* stage : untiled) {
    if (sketch.restated->has_tensor(stage->target.tensor))
      bind_untiled(sketch, *stage, knob_prefix(computation, *stage));
  }
  if (has_fused) sketch.name = "fused";
  if (has_copied) sketch.name += "_copied";
  if (parts > 1) sketch.name += fmt::format("_split_{}", parts);
  return sketch;
}

/// As all kernels are that the shipped networks have learnt from. They know nothing of one that streams.
bool is_bound_by_arithmetic(const Computation& computation, const Stage& stage) {
  constexpr int64_t kLeastUsesOfElement = 16;
  int64_t elements = points_of(stage.axes);
  for (const Access& operand : operands_of(stage))
    elements += element_count(computation.tensor(operand.tensor).shape).largest();
  return points_of(stage.all_axes()) >= kLeastUsesOfElement * elements;
}

}  // namespace

// An overrunning tile stays inside its panel only if the panel's region follows from linear indices.
bool can_stage(const Computation& computation, const Stage& stage) {
  for (const Access& access : loads_of(stage.term)) {
    if (!can_copy(stage, access.tensor)) return false;
    for (const Axis& axis : stage.all_axes()) {
      if (!stride_along(access, computation.tensor(access.tensor).shape, axis.name)) return false;
    }
  }
  return has_reuse(stage) && operands_of(stage).size() == loads_of(stage.term).size();
}

void tiles_rule(const Computation& computation, const Target& target, std::vector<Sketch>& sketches) {
  for (const bool fuses : {false, true}) {
    if (fuses && computation.stages.size() == 1) continue;
    for (const bool splits : {false, true}) {
      for (const bool copies : {false, true}) {
        const FormChoices choices{.copies_inputs = copies, .splits = splits, .fuses_producers = fuses};
        if (std::optional<Sketch> sketch = in_matrix_form(computation, target, choices))
          sketches.push_back(std::move(*sketch));
      }
    }
  }
  // No tile of plain multiply-adds can rival tensor cores.
  const Stage& heaviest = heaviest_stage(computation);
  const bool has_tensor_cores = !sketches.empty() && !instructions_for(computation, heaviest, target).empty();
  if (has_tensor_cores || !can_stage(computation, heaviest)) return;
  const bool is_matrix_product = matrices_of(computation, heaviest).has_value();
  for (const bool sliced : {true, false}) {
    // A convolution does better with slices over its taps and channels together, as the matrix form has them.
    if (sliced && is_matrix_product && heaviest.reduce_axes.size() > 1) continue;
    const bool is_default = sliced && !is_matrix_product;
    Sketch& sketch = *sketches.insert(is_default ? sketches.begin() : sketches.end(),
                                      in_matrix_form(computation, target, {}, &heaviest).value());
    sketch.name = sliced ? "sliced_tiles" : "shared_tiles";
    sketch.pretrained = !sliced && is_bound_by_arithmetic(computation, heaviest);
    tile_as_written(sketch, heaviest, sliced);
  }
}

}  // namespace runnel::gpu
