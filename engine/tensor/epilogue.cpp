#include "engine/tensor/epilogue.h"

#include <algorithm>

#include "engine/formula/rewrite.h"
#include "engine/support/error.h"

namespace runnel {

bool is_epilogue_of(const Computation& consumer, const std::string& input) {
  const Stage& stage = consumer.stages.front();
  if (consumer.stages.size() > 1 || stage.reduces()) return false;
  if (consumer.tensor(input).shape != consumer.output().shape) return false;
  if (!std::ranges::equal(stage.target.indices, stage.axes, {}, {}, &Axis::symbol)) return false;
  return std::ranges::all_of(stage.loads(), [&](const Access& access) {
    return access.tensor != input || access.indices == stage.target.indices;
  });
}

Computation append_epilogue(Computation producer, const Computation& consumer, const std::string& input) {
  ensure(is_epilogue_of(consumer, input), "the consumer is no epilogue");
  ensure(producer.output().shape == consumer.output().shape, "an epilogue keeps the shape");
  std::map<std::string, std::string> renamed;
  for (Tensor tensor : consumer.arguments()) {
    if (tensor.name == input) continue;
    const std::string name = producer.fresh_name(tensor.name);
    renamed[tensor.name] = name;
    tensor.name = name;
    producer.tensors.push_back(std::move(tensor));
  }
  Stage& last = producer.stages.back();
  const Stage& epilogue = consumer.stages.front();
  Bindings position;
  for (size_t d = 0; d < epilogue.axes.size(); ++d) position[epilogue.axes[d].name] = last.target.indices[d];
  const Value moved =
      map_formulas(epilogue.result, [&](const Formula& index) { return substitute(index, position); });
  last.result = map_loads(moved, [&](Access access) {
    if (access.tensor == input) return last.result;
    access.tensor = renamed.at(access.tensor);
    return Value::load(std::move(access));
  });
  return producer;
}

}  // namespace runnel
