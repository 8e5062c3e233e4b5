#include "engine/tensor/compose.h"

#include <algorithm>

#include "engine/formula/rewrite.h"
#include "engine/tensor/canonical.h"
#include "engine/tensor/typing.h"
#include "engine/tensor/walk.h"

namespace runnel {
namespace {

/// Moves the arguments of `from`, but for `skipped`, to `to`, and returns their names there.
std::map<std::string, std::string> adopt_arguments(Computation& to, const Computation& from,
                                                   const std::string& skipped) {
  std::map<std::string, std::string> renamed;
  for (Tensor tensor : from.arguments()) {
    if (tensor.name == skipped) continue;
    std::string& name = renamed[tensor.name];
    name = tensor.name = to.fresh_name(tensor.name);
    to.tensors.push_back(std::move(tensor));
  }
  return renamed;
}

std::vector<Access> reads_of(const Stage& stage, const std::string& tensor) {
  std::vector<Access> reads = stage.loads();
  std::erase_if(reads, [&](const Access& access) { return access.tensor != tensor; });
  return reads;
}

std::optional<Computation> try_epilogue(Computation joined, const Computation& consumer,
                                        const std::string& input) {
  Stage epilogue = consumer.stages.front();
  const std::vector<Access> reads = reads_of(epilogue, input);
  if (reads.size() != 1 || reads.front().checked != 0) return {};
  Stage& last = joined.stages.back();
  const Shape shape = joined.output().shape;
  const std::optional<Walk> read = walk_of(consumer, epilogue, reads.front());
  const Walk written = walk_of(joined, last, last.target).value();
  const std::optional<Bindings> position =
      read ? solve_axes(epilogue, *read, element_count(shape), written, last) : std::nullopt;
  if (!position) return {};

  map_formulas(epilogue, substitution(*position));
  const Value produced = stored_result(joined, last);
  joined.tensor(last.target.tensor).type = consumer.output().type;
  std::map<std::string, std::string> renamed = adopt_arguments(joined, consumer, input);
  // What moves in step with the producer's output takes its shape, however the consumer saw it.
  const auto restate = [&](Access access, const std::string& name) {
    const bool in_step = access.checked == 0 && reads_of(epilogue, access.tensor).size() <= 1 &&
                         element_count(consumer.tensor(access.tensor).shape) == element_count(shape) &&
                         walk_of(consumer, last, access) == written;
    joined.tensor(name).shape = in_step ? shape : consumer.tensor(access.tensor).shape;
    if (in_step) access.indices = last.target.indices;
    access.tensor = name;
    return access;
  };
  last.result = map_loads(epilogue.result, [&](const Access& access) {
    return access.tensor == input ? produced : Value::load(restate(access, renamed.at(access.tensor)));
  });
  last.target = restate(epilogue.target, last.target.tensor);
  return joined;
}

/// What `read` gives of a producer that stores plainly: its `expression` inside the tensor, and the fill
/// outside.
std::optional<Value> padded_expression(const Stage& source, const Value& expression, const Shape& shape,
                                       const Access& read) {
  if (source.gathers() || read.mentions(kGathered)) return {};
  Bindings position;
  std::set<std::string> unbounded;
  for (size_t d = 0; d < shape.size(); ++d) {
    const Formula& axis = source.target.indices[d];
    if (axis.op() != Op::Symbol) return {};
    position[axis.name()] = read.indices[d];
    if (read.is_checked(d)) unbounded.insert(axis.name());
  }
  Value value = map_loads(expression, [&](Access access) {
    for (size_t d = 0; d < access.indices.size(); ++d) {
      if (std::ranges::any_of(unbounded,
                              [&](const std::string& axis) { return mentions(access.indices[d], axis); }))
        access.checked |= 1U << d;
    }
    return Value::load(std::move(access));
  });
  value = map_formulas(value, substitution(position));
  for (size_t d = 0; d < shape.size(); ++d) {
    if (!read.is_checked(d)) continue;
    for (const Formula& inside : {less(-1, read.indices[d]), less(read.indices[d], shape[d])})
      value = select(Value::index(inside), value, read.fill);
  }
  return value;
}

std::optional<Computation> try_inlining(const Computation& producer, Computation joined,
                                        const std::string& input) {
  const Stage& source = producer.stages.front();
  const Walk written = walk_of(producer, source, source.target).value();
  const Size elements = element_count(producer.output().shape);
  const std::map<std::string, std::string> renamed = adopt_arguments(joined, producer, "");
  const Value expression = map_loads(stored_result(producer, source), [&](Access access) {
    access.tensor = renamed.at(access.tensor);
    return Value::load(std::move(access));
  });
  for (Stage& stage : joined.stages) {
    for (const Access& read : reads_of(stage, input)) {
      const Shape& shape = joined.tensor(input).shape;
      const Access needed = without_needless_checks(read, shape, stage);
      const std::optional<Walk> walk = needed.checked == 0 ? walk_of(joined, stage, read) : std::nullopt;
      const std::optional<Bindings> position =
          walk ? solve_axes(source, written, elements, *walk, stage) : std::nullopt;
      const bool pads = needed.checked != 0 && !stage.reduces() && shape == producer.output().shape &&
                        producer.output().type == DataType::Float32;
      const std::optional<Value> moved = position ? map_formulas(expression, substitution(*position))
                                         : pads   ? padded_expression(source, expression, shape, needed)
                                                  : std::nullopt;
      if (!moved) return {};
      for (Value* part : {&stage.term, &stage.result}) {
        *part = map_loads(
            *part, [&](const Access& access) { return access == read ? *moved : Value::load(access); });
      }
    }
  }
  const auto place = joined.tensors.erase(std::ranges::find(joined.tensors, input, &Tensor::name));
  std::rotate(place, joined.tensors.end() - std::ssize(renamed), joined.tensors.end());
  return joined;
}

}  // namespace

bool is_elementwise(const Computation& computation) {
  return computation.stages.size() == 1 && !computation.stages.front().reduces();
}

// Both try again with the elementwise side in canonical form, whose merged axes have fewer digits to carry
// into.
std::optional<Computation> append_epilogue(const Computation& producer, const Computation& consumer,
                                           const std::string& input) {
  if (!is_elementwise(consumer)) return {};
  if (std::optional<Computation> joined = try_epilogue(producer, consumer, input)) return joined;
  return try_epilogue(producer, canonicalize(consumer), input);
}

std::optional<Computation> inline_producer(const Computation& producer, const Computation& consumer,
                                           const std::string& input) {
  if (!is_elementwise(producer)) return {};
  if (std::optional<Computation> joined = try_inlining(producer, consumer, input)) return joined;
  return try_inlining(canonicalize(producer), consumer, input);
}

}  // namespace runnel
