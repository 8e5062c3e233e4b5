#include <algorithm>

#include "engine/backend/cuda/rules.h"
#include "engine/schedule/structure.h"

namespace runnel::gpu {
namespace {

constexpr int64_t kMaxVirtualThreads = 8;

/// How the panels get into shared memory.
enum class Panels : uint8_t {
  Fetched,
  Pipelined,
  Computed,  ///< The block runs the first stage for its own panel, and fetches the others.
};

void compute_cooperatively(Sketch& sketch, const ComputeAt& site, const Stage& producer) {
  Tiling dealing(sketch, site.stage, "");
  for (const Axis& axis : producer.axes) dealing.place(axis, kTeam);
  for (const Axis& axis : producer.reduce_axes) dealing.place(axis, kUnroll);
  dealing.finish(band_kinds());
  sketch.steps.emplace_back(site);
}

/// Each block stages panels of its operands in shared memory; each thread accumulates a tile in registers.
void tile_through_shared_memory(Sketch& sketch, const Computation& computation, const Stage& stage,
                                Panels panels) {
  const std::string& name = stage.target.tensor;
  Tiling tiling(sketch, name, "");
  Formula virtual_threads = 1;
  for (const Axis& axis : stage.axes) {
    const bool innermost = &axis == &stage.axes.back();
    if (!reuses_along(stage, axis)) {
      tiling.place(axis, kBlock, {thread_tile(innermost ? kWarpSize : 1), {kRegister, "", "", 1}});
      continue;
    }
    const bool leading = innermost || axis.name == std::ranges::max(stage.axes, {}, &Axis::largest).name;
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
  if (panels == Panels::Pipelined) kinds[kPanel] = LoopKind::Pipelined;
  tiling.finish(kinds);
  sketch.constraints.push_back({"virtual threads", virtual_threads, kMaxVirtualThreads});
  sketch.steps.emplace_back(HandleTails{name, TailPolicy::Overrun});
  limit_unrolling(sketch, name, "");
  for (const Access& operand : operands_of(stage)) {
    const Stage& first = computation.stages.front();
    const bool is_computed = panels == Panels::Computed && operand.tensor == first.target.tensor;
    const ComputeAt site{is_computed ? operand.tensor : computation.fresh_name(operand.tensor + "_shared"),
                         name, tiling.last_loop_through(kPanel), true, choose_padding(sketch, operand)};
    if (is_computed) {
      compute_cooperatively(sketch, site, first);
      continue;
    }
    const Formula width = operand.indices.empty()
                              ? 1
                              : sketch.add_choice(operand.tensor + "_fetch",
                                                  "floats that a thread fetches at once", {1, 2, 4}, 1);
    fetch_cooperatively(sketch, site, operand, width);
  }
}

}  // namespace

void shared_tiles_rule(const Computation& computation, const Target& /*target*/,
                       std::vector<Sketch>& sketches) {
  const Stage& heaviest = heaviest_stage(computation);
  if (!can_stage(computation, heaviest) || has_tensor_cores(sketches)) return;
  for (const bool pipelined : {false, true}) {
    Sketch& sketch = sketches.emplace_back(Sketch{pipelined ? "shared_tiles_pipelined" : "shared_tiles"});
    for (const Stage& stage : computation.stages) {
      &stage == &heaviest ? tile_through_shared_memory(sketch, computation, stage,
                                                       pipelined ? Panels::Pipelined : Panels::Fetched)
                          : bind_beside(sketch, computation, stage);
    }
  }
  if (feeds_a_product(computation)) {
    Sketch& sketch = sketches.emplace_back(Sketch{.name = "fused", .pretrained = false});
    tile_through_shared_memory(sketch, computation, heaviest, Panels::Computed);
  }
}

}  // namespace runnel::gpu
