#include "engine/schedule/staging.h"

#include <algorithm>

#include "engine/formula/rewrite.h"
#include "engine/schedule/contraction.h"
#include "engine/tensor/operators.h"
#include "engine/tensor/typing.h"

namespace runnel {
namespace {

/// The point of the writer's axes at which it stores what `read` reads.
Bindings point_that_writes(const Stage& writer, const Access& read) {
  Bindings point;
  for (size_t d = 0; d < read.indices.size(); ++d) point[writer.target.indices[d].name()] = read.indices[d];
  return point;
}

}  // namespace

Stage& add_stage_before(Computation& computation, const std::string& reader, Tensor tensor,
                        const std::vector<Axis>& axes, const Value& result) {
  tensor.name = computation.fresh_name(tensor.name);
  tensor.shape = shape_of(axes);
  computation.tensors.push_back(tensor);
  const auto position = computation.stages.begin() + (&computation.stage(reader) - computation.stages.data());
  return *computation.stages.insert(
      position, {.target = {tensor.name, operators::symbols(axes)}, .axes = axes, .result = result});
}

void remove_stage(Computation& computation, std::string name) {
  std::erase_if(computation.tensors, [&](const Tensor& tensor) { return tensor.name == name; });
  std::erase_if(computation.stages, [&](const Stage& stage) { return stage.target.tensor == name; });
}

Value with_inlined(const Value& value, const Computation& computation, const Stage& producer) {
  const Value result = stored_result(computation, producer);
  return map_loads(value, [&](const Access& read) {
    if (read.tensor != producer.target.tensor) return Value::load(read);
    return map_formulas(result, substitution(point_that_writes(producer, read)));
  });
}

Stage with_computed(const Value& value, const Computation& computation, const Stage& producer) {
  const std::vector<Access> reads = loads_of(value);
  Bindings point =
      point_that_writes(producer, *std::ranges::find(reads, producer.target.tensor, &Access::tensor));
  Stage stage{.target = {},
              .axes = {},
              .reducer = producer.reducer,
              .result = with_inlined(value, computation, producer)};
  // The reader may have axes of the same names.
  for (const Axis& axis : producer.reduce_axes)
    point[axis.name] = stage.reduce_axes.emplace_back(Axis{"tap_" + axis.name, axis.extent}).symbol();
  stage.term = map_formulas(producer.term, substitution(point));
  return stage;
}

bool can_compute_in_panel(const Computation& computation, const Stage& reader, const Access& read) {
  // The taps are unrolled.
  constexpr double kMaxTaps = 25;
  if (!computation.has_tensor(read.tensor) || computation.tensor(read.tensor).role != Role::Temporary ||
      read.checked != 0)
    return false;
  ptrdiff_t reads = std::ranges::count(loads_of(reader.result), read.tensor, &Access::tensor);
  for (const Stage& stage : computation.stages)
    reads += std::ranges::count(stage.loads(), read.tensor, &Access::tensor);
  const Stage& producer = computation.stage(read.tensor);
  const auto is_axis = [](const Formula& index) { return index.op() == Op::Symbol; };
  return reads == 1 && point_count(producer.reduce_axes) <= kMaxTaps &&
         !varies(shape_of(producer.reduce_axes)) && std::ranges::all_of(producer.target.indices, is_axis) &&
         !producer.gathers() && !matrices_of(computation, producer);
}

std::string read_through_copy(Computation& computation, const std::string& reader, const Access& operand,
                              const std::string& last_axis, Tensor copy) {
  std::vector<Axis> axes = computation.stage(reader).all_axes();
  std::erase_if(axes, [&](const Axis& axis) { return !operand.mentions(axis.name); });
  std::ranges::stable_partition(axes, [&](const Axis& axis) { return axis.name != last_axis; });
  const Access element =
      add_stage_before(computation, reader, std::move(copy), axes, Value::load(operand)).target;
  Value& term = computation.stage(reader).term;
  term = map_loads(term, [&](const Access& read) { return Value::load(read == operand ? element : read); });
  return element.tensor;
}

}  // namespace runnel
