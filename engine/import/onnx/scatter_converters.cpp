#include <fmt/format.h>

#include <cmath>
#include <utility>

#include "engine/import/onnx/converters.h"

namespace runnel::onnx_import {
namespace {

/// Each element of the result looks through all the updates along `dimension` for those that name it.
/// `positions` has the shape of `updates`, or size 1 where they share one position.
Edge scatter(NodeReader& node, Edge x, Edge positions, Edge updates, size_t dimension) {
  const std::string reduction = node.choice("reduction", {"none", "add", "max", "min"});
  if (updates.elements() == 0) return x;
  const int64_t count = updates.size(dimension);

  const auto is_shared = [&](size_t d) { return positions.size(d) < updates.size(d); };
  const auto hits = [&](const std::string& name, Indices at, const Formula& step) {
    const Value own = Value::index(std::exchange(at[dimension], step));
    for (size_t d = 0; d < at.size(); ++d) at[d] = is_shared(d) ? 0 : at[d];
    return equal(load_or(-1, name, at), own);
  };
  if (reduction == "none") {
    Shape shape = x.shape();
    for (size_t d = 0; d < shape.size(); ++d) shape[d] = is_shared(d) ? Size(1) : shape[d];
    const Edge last = tabulate_reduced("position", shape, {positions}, Reducer::Max, count,
                                       [&](const Indices& at, const Formula& step) {
                                         return select(hits("x", at, step), Value::index(step), -1);
                                       });
    return tabulate("scatter", x.shape(), {x, updates, last}, [&](const Indices& at) {
      const Value step = load("z2", operators::broadcast_indices(shape, operators::axes_for(x.shape())));
      Indices inside = at;
      for (size_t d = 0; d < at.size(); ++d)
        inside[d] = updates.size(d) < x.size(d) ? min(at[d], updates.size(d) - 1) : at[d];
      return select(less(step, 0), load("x", at), gather("z", inside, dimension, step));
    });
  }
  const bool adds = reduction == "add";
  const auto ordered = [&](const Value& value) {
    return reduction == "min" ? reversed(value, x.type()) : value;
  };
  const auto term = [&](const Indices& at, const Formula& step) {
    Indices from = at;
    from[dimension] = step;
    return select(hits("z", at, step), ordered(load_or(0, "x", from)), adds ? 0 : -INFINITY);
  };
  const Edge found =
      tabulate_reduced("scatter", x.shape(), {updates, positions}, adds ? Reducer::Sum : Reducer::Max, count,
                       term, arithmetic_type(x.type()));
  return map("bias", {x, found}, [&](const Values& v) {
    return adds ? v[0] + v[1] : select(equal(v[1], v[1]), ordered(max(ordered(v[0]), v[1])), v[1]);
  });
}

Edges scatter_elements(NodeReader& node) {
  const Edge x = node.input(0);
  const Edge indices = node.input(1);
  const Edge updates = node.input_like(2, x);
  const size_t d = resolve_axis(node.integer("axis", 0), x.rank());
  bool fits = indices.shape() == updates.shape() && indices.rank() == x.rank();
  for (size_t other = 0; fits && other < x.rank(); ++other)
    fits = other == d || indices.size(other) <= x.size(other);
  if (!fits) {
    throw InputError(fmt::format("indices of shape {} and updates of shape {} do not fit data of shape {}",
                                 shape_text(indices.shape()), shape_text(updates.shape()),
                                 shape_text(x.shape())));
  }
  require_indices(indices, x.size(d), "an index of " + node.title());
  const Edge positions =
      map("position", {indices}, [&](const Values& v) { return wrapped_index(v[0], x.size(d)); });
  return {scatter(node, x, positions, updates, d)};
}

// The dimensions that a row of indices addresses count as one.
Edges scatter_nd(NodeReader& node) {
  const Edge x = node.input(0);
  const Shape whole = x.shape();
  const Shape z = node.input(1).shape();
  if (z.empty() || z.back() < 1 || z.back() > std::ssize(whole))
    throw InputError(
        fmt::format("indices of shape {} do not fit data of shape {}", shape_text(z), shape_text(whole)));
  const Shape addressed(whole.begin(), whole.begin() + z.back());
  const int64_t count = element_count({z.begin(), z.end() - 1});
  const int64_t rest = element_count({whole.begin() + z.back(), whole.end()});
  const Edge indices = reshape(node.input(1), {count, z.back()});
  require_index_rows(node, indices, addressed);
  const Edge positions = tabulate("position", {count, 1}, {indices},
                                  [&](const Indices& at) { return flat_position("x", {at[0]}, addressed); });
  return {reshape(scatter(node, reshape(x, {element_count(addressed), rest}), positions,
                          reshape(node.input_like(2, x), {count, rest}), 0),
                  whole)};
}

}  // namespace

ConverterTable scatter_converters() {
  return {{"Scatter", scatter_elements}, {"ScatterElements", scatter_elements}, {"ScatterND", scatter_nd}};
}

}  // namespace runnel::onnx_import
