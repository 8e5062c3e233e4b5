// Operators that turn values into positions, and positions into values.

#include <fmt/format.h>

#include <cmath>

#include "engine/import/onnx/converters.h"

namespace runnel::onnx_import {
namespace {

/// As [all before the dimension, the dimension, all after it].
Edge as_rows(Edge x, size_t dimension) {
  const Shape shape = x.shape();

  const auto middle = shape.begin() + static_cast<ptrdiff_t>(dimension);
  return reshape(x,
                 {element_count({shape.begin(), middle}), *middle, element_count({middle + 1, shape.end()})});
}

/// The first position of each row's extreme, or the last. A NaN counts as the extreme, as in NumPy.
Edge position_of_extreme(Edge rows, operators::Reduction kind, bool takes_last) {
  const Edge extreme = reduce(rows, {1}, kind);
  const float sign = takes_last ? 1 : -1;
  const Edge signed_position = tabulate_reduced(
      "position", extreme.shape(), {rows, extreme}, Reducer::Max, rows.size(1),
      [&](const Indices& at, const Formula& step) {
        const Value element = load("x", {at[0], step, at[2]});
        const Value is_extreme = select(equal(element, element), equal(element, load("z", at)), 1);
        return select(is_extreme, Value::index(step) * sign, Value::index(0 - rows.size(1)));
      },
      DataType::Int32);
  return map("bias", {signed_position}, [](const Values& v) { return abs(v[0]); }, DataType::Int64);
}

Converter arg_extreme(operators::Reduction kind) {
  return [=](NodeReader& node) {
    const Edge x = node.input(0);
    const size_t d = resolve_axis(node.integer("axis", 0), x.rank());
    Shape shape = x.shape();
    shape[d] = 1;
    require_elements(x, d, shape, node.title());
    if (!node.flag("keepdims", true)) shape.erase(shape.begin() + static_cast<ptrdiff_t>(d));
    return Edges{reshape(position_of_extreme(as_rows(x, d), kind, node.flag("select_last_index")), shape)};
  };
}

// Before opset 13, all the dimensions from the axis on count as one.
Edges hardmax(NodeReader& node) {
  const Edge x = node.floats(0);
  const bool flattens = node.opset() < 13;
  Edge rows = as_rows(x, resolve_axis(node.integer("axis", flattens ? 1 : -1), x.rank()));
  if (flattens) rows = as_rows(reshape(rows, {rows.size(0), rows.size(1) * rows.size(2)}), 1);
  const Edge marks = tabulate(
      "hardmax", rows.shape(), {position_of_extreme(rows, operators::Reduction::Max, false)},
      [](const Indices& at) { return equal(load("x", {at[0], 0, at[2]}), Value::index(at[1])); }, x.type());
  return {reshape(marks, x.shape())};
}

// An element's rank is the number of those that come before it. That takes n * n comparisons, and no order
// among them.
Edges top_k(NodeReader& node) {
  const Edge x = node.input(0);
  const size_t d = resolve_axis(node.integer("axis", -1), x.rank());
  if (node.opset() >= 10 && node.input(1).elements() != 1) throw InputError("k must hold one value");
  const int64_t count = node.opset() < 10 ? Size(node.integer("k", -1)) : node.known_integers(1).front();
  if (count < 0 || count > x.size(d))
    throw InputError(fmt::format("k is {}, but must be from 0 to {}", count, x.size(d)));
  node.has("sorted");  // A sorted result serves both.
  const bool takes_largest = node.flag("largest", true);
  const Edge rows = as_rows(x, d);
  const Edge keys = map("key", {rows}, [&](const Values& v) {
    const Value key = select(equal(v[0], v[0]), v[0], INFINITY);
    return takes_largest ? key : reversed(key, x.type());
  });
  const Edge ranks = tabulate_reduced(
      "rank", rows.shape(), {keys}, Reducer::Sum, x.size(d),
      [](const Indices& at, const Formula& step) {
        const Value other = load("x", {at[0], step, at[2]});
        return less(load("x", at), other) + equal(load("x", at), other) * Value::index(less(step, at[1]));
      },
      DataType::Int32);
  const Shape picked{rows.size(0), count, rows.size(2)};
  const Edge positions = tabulate_reduced(
      "position", picked, {ranks}, Reducer::Max, x.size(d), [](const Indices& at, const Formula& step) {
        return equal(load("x", {at[0], step, at[2]}), Value::index(at[1])) * Value::index(step);
      });
  const Edge values = tabulate("gather", picked, {rows, positions},
                               [](const Indices& at) { return gather("x", at, 1, load("z", at)); });
  Shape shape = x.shape();
  shape[d] = count;
  return {reshape(values, shape), cast(reshape(positions, shape), DataType::Int64)};
}

Edges one_hot(NodeReader& node) {
  const Edge indices = node.input(0);
  const Exact depth = std::trunc(node.known_scalar(1));
  if (!(depth >= 1 && depth <= kMaxElements))
    throw InputError(fmt::format("its depth is {}, but must be from 1 to {}", depth, kMaxElements));
  const auto size = static_cast<int64_t>(depth);
  const auto d = static_cast<ptrdiff_t>(resolve_axis(node.integer("axis", -1), indices.rank() + 1));
  Shape shape = indices.shape();
  shape.insert(shape.begin() + d, size);
  return {tabulate("one_hot", shape, {reshape(node.input(2), {2}), indices}, [&](Indices at) {
    const Value position = Value::index(at[d]);
    at.erase(at.begin() + d);
    return select(equal(wrapped_index(Value::cast(DataType::Int64, load("z", at)), size), position),
                  load("x", {1}), load("x", {0}));
  })};
}

}  // namespace

ConverterTable ranking_converters() {
  return {{"ArgMax", arg_extreme(operators::Reduction::Max)},
          {"ArgMin", arg_extreme(operators::Reduction::Min)},
          {"Hardmax", hardmax},
          {"OneHot", one_hot},
          {"TopK", top_k}};
}

}  // namespace runnel::onnx_import
