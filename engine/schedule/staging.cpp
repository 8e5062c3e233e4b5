#include "engine/schedule/staging.h"

#include <algorithm>

#include "engine/tensor/operators.h"

namespace runnel {

std::string read_through_copy(Computation& computation, const std::string& reader, const Access& operand,
                              const std::string& last_axis, Tensor copy) {
  Stage& product = computation.stage(reader);
  std::vector<Axis> axes = product.all_axes();
  std::erase_if(axes, [&](const Axis& axis) { return !operand.mentions(axis.name); });
  std::ranges::stable_partition(axes, [&](const Axis& axis) { return axis.name != last_axis; });
  copy.name = computation.fresh_name(copy.name);
  copy.shape = shape_of(axes);
  const Stage stage{
      .target = {copy.name, operators::symbols(axes)}, .axes = axes, .result = Value::load(operand)};
  product.term = map_loads(
      product.term, [&](const Access& read) { return Value::load(read == operand ? stage.target : read); });
  computation.stages.insert(computation.stages.begin() + (&product - computation.stages.data()), stage);
  computation.tensors.push_back(copy);
  return copy.name;
}

}  // namespace runnel
