#include <algorithm>

#include "engine/backend/cuda/rules.h"
#include "engine/formula/rewrite.h"
#include "engine/schedule/structure.h"

namespace runnel::gpu {
namespace {

/// A stage that copies `operand` with a dimension for each axis. `last` comes last, in whole runs.
Stage packing_stage(const Stage& reader, Access operand, const Axis& last, const std::string& name) {
  Stage stage{{name, {}}, {}};
  for (const Axis& axis : reader.all_axes()) {
    if (axis.name != last.name && operand.mentions(axis.name)) stage.axes.push_back(axis);
  }
  stage.axes.push_back({last.name, in_whole_tiles(last.extent, kGpuVectorWidth)});
  for (const Axis& axis : stage.axes) stage.target.indices.push_back(axis.symbol());
  for (size_t d = 0; d < operand.indices.size(); ++d) {
    if (mentions(operand.indices[d], last.name)) operand.checked |= 1U << d;
  }
  stage.result = Value::load(operand);
  return stage;
}

}  // namespace

Computation with_packed_constants(Computation computation, size_t position, const PackingAxis& last_axis) {
  Stage& reader = computation.stages[position];
  std::vector<Stage> packing;
  for (const Access& operand : operands_of(reader)) {
    const Axis* last = last_axis(reader, operand);
    if (last == nullptr || computation.tensor(operand.tensor).role != Role::Constant ||
        !packs_compactly(computation, reader, operand)) {
      continue;
    }
    const Stage stage =
        packing_stage(reader, operand, *last, computation.fresh_name(operand.tensor + "_packed"));
    if (point_count(stage.axes) > kMaxElements) continue;
    packing.push_back(stage);
    computation.tensors.push_back(
        {stage.target.tensor, shape_of(stage.axes), Role::Derived, computation.tensor(operand.tensor).type});
    reader.term = map_loads(reader.term, [&](const Access& access) {
      return Value::load(access.tensor == operand.tensor ? stage.target : access);
    });
  }
  computation.stages.insert(computation.stages.begin(), packing.begin(), packing.end());
  return computation;
}

}  // namespace runnel::gpu
