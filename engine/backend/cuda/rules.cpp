#include "engine/backend/cuda/rules.h"

#include <algorithm>
#include <utility>

#include "engine/schedule/structure.h"

namespace runnel::gpu {

std::map<int, LoopKind> band_kinds() {
  return {{kBlock, LoopKind::Block},      {kRepeat, LoopKind::Unrolled},  {kThread, LoopKind::Thread},
          {kTeam, LoopKind::Cooperative}, {kVirtual, LoopKind::Unrolled}, {kInner, LoopKind::Unrolled},
          {kUnroll, LoopKind::Unrolled},  {kRegister, LoopKind::Unrolled}};
}

Tile thread_tile(int64_t preferred) {
  return {kThread, "thread", "threads of a block", preferred, kMaxBlockThreads};
}

int64_t points_of(std::span<const Axis> axes) {
  int64_t points = 1;
  for (const Axis& axis : axes) points *= axis.extent;
  return points;
}

void limit_unrolling(Sketch& sketch, const std::string& stage, const std::string& prefix) {
  const Formula limit =
      sketch.add_choice(prefix + "unroll_limit", "statements that the compiler may unroll to; 1 for none",
                        {1, 16, 64, 512, 1024}, 64);
  sketch.steps.emplace_back(UnrollUpTo{stage, limit});
}

void bind_directly(Sketch& sketch, const Computation& computation, const Stage& stage) {
  const std::string prefix = knob_prefix(computation, stage);
  Tiling tiling(sketch, stage.target.tensor, prefix);
  for (size_t a = 0; a < stage.axes.size(); ++a) {
    std::vector<Tile> tiles{thread_tile(
        std::max<int64_t>(kPreferredBlockThreads / points_of(std::span(stage.axes).subspan(a + 1)), 1))};
    if (a == 0 && !stage.reduces()) {
      tiles.insert(tiles.begin(), {kRepeat, "repeat", "results of a thread", 1, kMaxRegisterRun});
    }
    tiling.place(stage.axes[a], kBlock, tiles);
  }
  for (const Axis& axis : stage.reduce_axes) tiling.place(axis, kReduce);
  tiling.finish(band_kinds());
  if (stage.reduces()) limit_unrolling(sketch, stage.target.tensor, prefix);
}

Formula choose_padding(Sketch& sketch, const Access& operand) {
  return sketch.add_choice(operand.tensor + "_pad", "1 + the floats that pad a row in shared memory",
                           {1, 2, 5}, 2) -
         1;
}

void fetch_cooperatively(Sketch& sketch, const ComputeAt& site, const Access& operand, const Formula& width) {
  sketch.steps.emplace_back(CacheRead{site.consumer, operand.tensor, site.stage});
  sketch.steps.emplace_back(site);
  if (operand.indices.empty()) return;
  Fuse dealt{site.stage, {}};
  for (size_t d = 0; d < operand.indices.size(); ++d) dealt.loops.push_back(copy_axis(d));
  const std::string last = std::exchange(dealt.loops.back(), level_name(dealt.loops.back(), 0));
  sketch.steps.insert(sketch.steps.end(), {Split{site.stage, last, {width}}, dealt,
                                           Annotate{site.stage, dealt.loops.front(), LoopKind::Cooperative},
                                           Annotate{site.stage, level_name(last, 1), LoopKind::Vector}});
}

// An overrunning tile stays inside its staged box only if the box follows from linear indices.
bool can_stage(const Computation& computation, const Stage& stage) {
  for (const Access& access : loads_of(stage.term)) {
    if (!can_copy(stage, access.tensor)) return false;
    for (const Axis& axis : stage.all_axes()) {
      if (!stride_along(access, computation.tensor(access.tensor).shape, axis.name)) return false;
    }
  }
  return has_reuse(stage) && operands_of(stage).size() == loads_of(stage.term).size();
}

}  // namespace runnel::gpu
