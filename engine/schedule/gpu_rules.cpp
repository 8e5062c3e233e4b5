#include <algorithm>

#include "engine/schedule/rules.h"
#include "engine/schedule/structure.h"
#include "engine/schedule/tiling.h"

namespace runnel {
namespace {

/// Outermost first. A virtual thread is an unrolled loop whose stride spans all the real threads.
enum Band : uint8_t { kBlock, kThread, kPanel, kReduce, kUnroll, kVirtual, kRegister };

constexpr int64_t kMaxVirtualThreads = 8;
constexpr int64_t kMaxRegisterRun = 16;
constexpr int64_t kPreferredBlockThreads = 128;

const std::map<int, LoopKind>& band_kinds() {
  static const std::map<int, LoopKind> kinds{{kBlock, LoopKind::Block},
                                             {kThread, LoopKind::Thread},
                                             {kUnroll, LoopKind::Unrolled},
                                             {kVirtual, LoopKind::Unrolled},
                                             {kRegister, LoopKind::Unrolled}};
  return kinds;
}

Tile thread_tile(int64_t preferred) {
  return {kThread, "thread", "threads of a block", preferred, kMaxBlockThreads};
}

/// One thread for each output element, reading global memory.
void bind_directly(Sketch& sketch, const Computation& computation, const Stage& stage) {
  Tiling tiling(sketch, stage.target.tensor, knob_prefix(computation, stage));
  for (size_t a = 0; a < stage.axes.size(); ++a) {
    int64_t inside = 1;
    for (const Axis& inner : std::span(stage.axes).subspan(a + 1)) inside *= inner.extent;
    tiling.place(stage.axes[a], kBlock, {thread_tile(std::max<int64_t>(kPreferredBlockThreads / inside, 1))});
  }
  for (const Axis& axis : stage.reduce_axes) tiling.place(axis, kReduce);
  tiling.finish(band_kinds());
}

void fetch_cooperatively(Sketch& sketch, const ComputeAt& site, const Access& operand) {
  sketch.steps.emplace_back(CacheRead{site.consumer, operand.tensor, site.stage, true});
  Tiling tiling(sketch, site.stage, "");
  for (size_t d = 0; d < operand.indices.size(); ++d) tiling.place({copy_axis(d), 1}, 0);
  tiling.finish({{0, LoopKind::Cooperative}});
  sketch.steps.emplace_back(site);
}

/// Each block stages panels of its operands in shared memory; each thread accumulates a tile in registers.
void tile_through_shared_memory(Sketch& sketch, const Computation& computation, const Stage& stage) {
  const std::string& name = stage.target.tensor;
  Tiling tiling(sketch, name, knob_prefix(computation, stage));
  Formula virtual_threads = 1;
  for (const Axis& axis : stage.axes) {
    const bool leading =
        &axis == &stage.axes.back() || axis.name == std::ranges::max(stage.axes, {}, &Axis::extent).name;
    if (!reuses_along(stage, axis)) {
      tiling.place(axis, kBlock,
                   {thread_tile(&axis == &stage.axes.back() ? kWarpSize : 1), {kRegister, "", "", 1}});
      continue;
    }
    virtual_threads *= tiling
                           .place(axis, kBlock,
                                  {{kVirtual, "virtual", "virtual threads", 1, kMaxVirtualThreads},
                                   thread_tile(leading ? 16 : 4),
                                   {kRegister, "reg", "adjacent results of a thread", 2, kMaxRegisterRun}})
                           .front();
  }
  for (const Axis& axis : stage.reduce_axes) {
    std::vector<Tile> tiles{{kReduce, "panel", "reduction steps staged at once", 8}};
    if (&axis == &stage.reduce_axes.back()) {
      tiles.push_back({kUnroll, "unroll", "unrolled reduction steps", 2, 16, true});
    }
    tiling.place(axis, kPanel, tiles);
  }
  tiling.finish(band_kinds());
  sketch.constraints.push_back({"virtual threads", virtual_threads, kMaxVirtualThreads});
  sketch.steps.emplace_back(HandleTails{name, TailPolicy::Overrun});
  for (const Access& operand : operands_of(stage)) {
    const std::string copy = computation.fresh_name(operand.tensor + "_shared");
    fetch_cooperatively(sketch, {copy, name, tiling.last_loop_through(kPanel)}, operand);
  }
}

/// An overrunning tile stays inside its staged box only if the box follows from linear indices.
bool can_stage(const Computation& computation, const Stage& stage) {
  for (const Access& access : loads_of(stage.term)) {
    for (const Axis& axis : stage.all_axes()) {
      if (!stride_along(access, computation.tensor(access.tensor).shape, axis.name)) return false;
    }
  }
  return has_reuse(stage) && operands_of(stage).size() == loads_of(stage.term).size();
}

}  // namespace

std::vector<Sketch> gpu_sketches(const Computation& computation) {
  const Stage& heaviest = heaviest_stage(computation);
  Sketch staged{"shared_tiles"};
  Sketch direct{"direct"};
  for (const Stage& stage : computation.stages) bind_directly(direct, computation, stage);
  if (!can_stage(computation, heaviest)) return {direct};
  for (const Stage& stage : computation.stages) {
    (&stage == &heaviest ? tile_through_shared_memory : bind_directly)(staged, computation, stage);
  }
  return {staged, direct};
}

}  // namespace runnel
