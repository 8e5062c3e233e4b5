#include "sessions/log/parts.h"

#include <algorithm>

#include "engine/loops/print.h"
#include "engine/schedule/structure.h"

namespace runnel {

Formula scale_of(const Computation& computation) {
  const NamedSizes sizes = computation.sizes();
  if (sizes.size() == 1) return Formula::size(sizes.begin()->first, sizes.begin()->second);
  Size scale = 1;
  for (const Axis& axis : heaviest_stage(computation).all_axes()) {
    if (axis.extent.varies()) scale *= axis.extent;
  }
  return scale;
}

const RangeSplit::Part& part_at(const RangeSplit& split, const Task& task, const SizeValues& sizes) {
  const int64_t scale = at_sizes(scale_of(task.computation), sizes).integer();
  return *(std::ranges::upper_bound(split.parts, scale, {}, &RangeSplit::Part::from) - 1);
}

Formula served_by(const RangeSplit& split, const Task& task, int trial) {
  const Formula scale = scale_of(task.computation);
  Formula serves = 0;
  for (size_t p = 0; p < split.parts.size(); ++p) {
    const Formula before_next = p + 1 < split.parts.size() ? less(scale, split.parts[p + 1].from) : 1;
    if (split.parts[p].trial == trial) serves += less(split.parts[p].from - 1, scale) * before_next;
  }
  return serves;
}

std::string packing_of(const LoopNest& nest) {
  LoopNest packing{{}, nest.prepare, {}};
  std::set<std::string> used;
  for (const Region& region : nest.prepare) used.merge(buffers_used(region.body));
  for (const std::string& name : used) packing.buffers.push_back(nest.buffer(name));
  return to_string(packing);
}

}  // namespace runnel
