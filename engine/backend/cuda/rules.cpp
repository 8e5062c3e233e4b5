#include "engine/backend/cuda/rules.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "engine/formula/rewrite.h"
#include "engine/schedule/structure.h"

namespace runnel::gpu {

std::map<int, LoopKind> band_kinds() {
  return {{kBlock, LoopKind::Block},      {kRepeat, LoopKind::Unrolled},   {kThread, LoopKind::Thread},
          {kTeam, LoopKind::Cooperative}, {kVirtual, LoopKind::Unrolled},  {kInner, LoopKind::Unrolled},
          {kUnroll, LoopKind::Unrolled},  {kRegister, LoopKind::Unrolled}, {kGroup, LoopKind::Block},
          {kLane, LoopKind::Thread},      {kHalf, LoopKind::Matrix},       {kFragment, LoopKind::Matrix},
          {kSteps, LoopKind::Matrix}};
}

Tile thread_tile(int64_t preferred) {
  return {kThread, "thread", "threads of a block", preferred, kMaxBlockThreads};
}

int64_t points_of(std::span<const Axis> axes) {
  int64_t points = 1;
  for (const Axis& axis : axes) points *= axis.largest();
  return points;
}

void limit_unrolling(Sketch& sketch, const std::string& stage, const std::string& prefix) {
  const Formula limit =
      sketch.add_choice(prefix + "unroll_limit", "statements that the compiler may unroll to; 1 for none",
                        {1, 16, 64, 512, 1024}, 64);
  sketch.steps.emplace_back(UnrollUpTo{stage, limit});
}

void bind_directly(Sketch& sketch, const Computation& computation, const Stage& stage, bool in_runs) {
  const std::string prefix = knob_prefix(computation, stage);
  Tiling tiling(sketch, stage.target.tensor, prefix);
  for (size_t a = 0; a < stage.axes.size(); ++a) {
    const bool is_last = a + 1 == stage.axes.size();
    const int64_t results = kPreferredBlockThreads * (in_runs && !is_last ? kGpuVectorWidth : 1);
    std::vector<Tile> tiles{
        thread_tile(std::max<int64_t>(results / points_of(std::span(stage.axes).subspan(a + 1)), 1))};
    if (in_runs && is_last) {
      const int64_t widest = std::clamp<int64_t>(run_of(computation.tensor(stage.target.tensor).type),
                                                 kGpuVectorWidth, kMaxRegisterRun);
      tiles.push_back({kRegister, "run", "adjacent results of a thread", widest, 2 * kMaxRegisterRun, true});
    }
    if (a == 0 && !stage.reduces()) {
      tiles.insert(tiles.begin(), {kRepeat, "repeat", "results of a thread", 1, kMaxRegisterRun});
    }
    tiling.place(stage.axes[a], kBlock, tiles);
  }
  for (const Axis& axis : stage.reduce_axes) tiling.place(axis, kReduce);
  tiling.finish(band_kinds());
  if (stage.reduces()) limit_unrolling(sketch, stage.target.tensor, prefix);
}

bool allows_runs(const Stage& stage) { return !stage.axes.empty() && stage.axes.back().extent % 2 == 0; }

void bind_beside(Sketch& sketch, const Computation& computation, const Stage& stage) {
  bind_directly(sketch, computation, stage, has_reuse(stage) && allows_runs(stage));
}

void bind_plainly(Sketch& sketch, const Stage& stage, const std::string& along, int64_t run) {
  std::map<std::string, int64_t> threads;
  int64_t left = kPreferredBlockThreads;
  for (const Axis& axis : std::views::reverse(stage.axes)) {
    const int64_t units = axis.name == along ? axis.largest() / run : axis.largest();
    left /= threads[axis.name] = tiles_needed(units, tiles_needed(units, left));
  }
  Tiling tiling(sketch, stage.target.tensor, "");
  for (const Axis& axis : stage.axes)
    tiling.place(
        axis, kBlock,
        {Tile::of(kThread, threads.at(axis.name)), Tile::of(kRegister, axis.name == along ? run : 1)});
  for (const Axis& axis : stage.reduce_axes) tiling.place(axis, kUnroll);
  tiling.finish(band_kinds());
}

Formula form_team(Sketch& sketch, const std::string& stage, const std::string& prefix, int64_t work,
                  int64_t turns) {
  std::vector<int64_t> sizes{kWarpSize};
  while (sizes.back() < std::min<int64_t>(work, kMaxBlockThreads)) sizes.push_back(2 * sizes.back());
  const int64_t preferred = std::clamp<int64_t>(work / turns, kWarpSize, 256);
  Formula threads = sketch.add_choice(prefix + "team_size", "threads that share a row", sizes, preferred);
  sketch.steps.emplace_back(FormTeam{stage, threads});
  return threads;
}

bool suits_a_team(const Stage& stage) { return points_of(stage.reduce_axes) >= kWarpSize / 2; }

bool loses_little_reuse(const Stage& stage) {
  return stage.axes.size() <= 1 || points_of(stage.axes) <= points_of(stage.reduce_axes) || !has_reuse(stage);
}

bool has_tensor_cores(const std::vector<Sketch>& sketches) {
  return std::ranges::any_of(sketches, [](const Sketch& sketch) { return sketch.arithmetic_rate > 1; });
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
