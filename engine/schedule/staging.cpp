#include "engine/schedule/staging.h"

#include <algorithm>

#include "engine/schedule/structure.h"
#include "engine/tensor/operators.h"

namespace runnel {

std::vector<Axis> axes_in_turn(std::initializer_list<std::vector<Axis>> lists) {
  std::vector<Axis> all;
  for (const std::vector<Axis>& list : lists) all.insert(all.end(), list.begin(), list.end());
  return all;
}

Stage& add_stage_before(Computation& computation, const std::string& reader, const std::string& name,
                        Stage stage, DataType type, Role role) {
  stage.target = {computation.fresh_name(name), operators::symbols(stage.axes)};
  computation.tensors.push_back({stage.target.tensor, shape_of(stage.axes), role, type});
  const auto position = computation.stages.begin() + (&computation.stage(reader) - computation.stages.data());
  return *computation.stages.insert(position, std::move(stage));
}

std::string read_through_copy(Computation& computation, const std::string& reader, const Access& operand,
                              const std::string& last_axis, DataType type) {
  std::vector<Axis> axes = axes_that_move(computation.stage(reader), operand);
  std::ranges::stable_partition(axes, [&](const Axis& axis) { return axis.name != last_axis; });
  const Stage copy{.target = {}, .axes = axes, .result = Value::load(operand)};
  const Access element = add_stage_before(computation, reader, operand.tensor + "_turned", copy, type).target;
  Value& term = computation.stage(reader).term;
  term = map_loads(term, [&](const Access& read) { return Value::load(read == operand ? element : read); });
  return element.tensor;
}

}  // namespace runnel
