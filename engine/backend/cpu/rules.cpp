#include "engine/backend/cpu/rules.h"

#include <algorithm>
#include <bit>

namespace runnel::cpu {

const std::map<int, LoopKind>& band_kinds() {
  static const std::map<int, LoopKind> kinds{{kParallel, LoopKind::Parallel}, {kUnroll, LoopKind::Unrolled},
                                             {kRows, LoopKind::Unrolled},     {kVectors, LoopKind::Unrolled},
                                             {kMatrix, LoopKind::Matrix},     {kLanes, LoopKind::Vector},
                                             {kGroup, LoopKind::Matrix}};
  return kinds;
}

Tile lane_tile(const Axis& axis, const InstructionSet& isa) {
  const auto covering = static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(axis.largest())));
  return {kLanes, "", "", std::clamp<int64_t>(covering, 2, isa.lanes)};
}

void copy_at(Sketch& sketch, const std::string& reader, const ComputeAt& site, const Tensor& operand,
             const std::function<Tile(const Axis&)>& lanes, std::optional<DataType> type) {
  std::vector<Axis> axes;
  for (const Size& size : operand.shape) axes.push_back({copy_axis(axes.size()), size});
  sketch.steps.emplace_back(CacheRead{reader, operand.name, site.stage, type});
  attach(sketch, site, axes, {}, axes.back().name, lanes(axes.back()));
}

void attach(Sketch& sketch, const ComputeAt& site, const std::vector<Axis>& axes,
            const std::vector<Axis>& reduce_axes, const std::string& vector_axis, const Tile& lanes) {
  Tiling tiling(sketch, site.stage, "");
  for (const auto& [band, list] : {std::pair{kWorkItem, &axes}, std::pair{kReduce, &reduce_axes}}) {
    for (const Axis& axis : *list) {
      tiling.place(axis, band, axis.name == vector_axis ? std::vector{lanes} : std::vector<Tile>{});
    }
  }
  tiling.finish(band_kinds());
  sketch.steps.insert(sketch.steps.end(), {site, HandleTails{site.stage, TailPolicy::Peel}});
}

void attach_transposing(Sketch& sketch, const ComputeAt& site, const std::vector<Axis>& axes,
                        const std::string& along, const std::string& across, const InstructionSet& isa) {
  constexpr int64_t kTransposedRun = 4;
  Tiling tiling(sketch, site.stage, "");
  for (const Axis& axis : axes) {
    if (axis.name == along) {
      tiling.place(axis, kCache, {lane_tile(axis, isa)});
    } else if (axis.name == across) {
      tiling.place(axis, kWorkItem, {{kRows, "", "", kTransposedRun}});
    } else {
      tiling.place(axis, kWorkItem);
    }
  }
  tiling.finish(band_kinds());
  sketch.steps.insert(sketch.steps.end(), {HandleTails{site.stage, TailPolicy::Peel}, site});
}

}  // namespace runnel::cpu
