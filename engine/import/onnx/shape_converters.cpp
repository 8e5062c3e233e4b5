#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "engine/formula/polynomial.h"
#include "engine/graph/size_folding.h"
#include "engine/import/onnx/converters.h"

namespace runnel::onnx_import {
namespace {

Edge add_integers(Graph& graph, const Shape& shape, const Shape& values) {
  std::vector<Fraction> elements;
  for (const Size& value : values) elements.push_back({value});
  return add_sizes(graph, shape, elements);
}

Edges constant(NodeReader& node) {
  Graph& graph = node.graph();
  if (node.has("value_float")) return {add_constant(graph, {}, {node.real("value_float", 0)})};
  if (node.has("value_int")) return {add_integers(graph, {}, {node.integer("value_int", 0)})};
  if (const std::vector<double> list = node.reals("value_floats"); node.has("value_floats")) {
    return {add_constant(graph, {std::ssize(list)}, list)};
  }
  if (const Shape list = node.integers("value_ints", {}); node.has("value_ints")) {
    return {add_integers(graph, {std::ssize(list)}, list)};
  }
  if (node.has("value_string") || node.has("value_strings")) throw InputError("strings are not supported");
  return {node.tensor(node.has("sparse_value") ? "sparse_value" : "value")};
}

Edges constant_of_shape(NodeReader& node) {
  const Edge value = node.has("value") ? node.tensor("value") : add_constant(node.graph(), {}, {0});
  return {expand(reshape(value, {}), node.known_integers(0))};
}

bool is_whole(Edge number) {
  if (!number.is_constant()) return number.sizes().front().under == 1;
  return number.values().front() == std::floor(number.values().front());
}

Formula range_length(NodeReader& node) {
  const Edges ends = node.inputs();
  const Exact step = node.known_scalar(2);
  if (step == 0) throw InputError("the range is endless");
  const auto is_size = [](Edge end) { return end.sizes().size() == 1; };
  if (std::ranges::none_of(ends, is_size)) {
    const Exact distance = node.known_scalar(1) - node.known_scalar(0);
    const Exact steps = is_floating(ends[0].type())
                            ? static_cast<double>(distance) / static_cast<double>(step)
                            : distance / step;
    return static_cast<double>(std::ceil(steps));
  }
  const auto end = [&](int position) {
    return is_size(ends[position]) ? ends[position].sizes()[0].over.formula()
                                   : static_cast<double>(node.known_scalar(position));
  };
  const Formula distance = step > 0 ? end(1) - end(0) : end(0) - end(1);
  if (!std::ranges::all_of(ends, is_whole)) throw SizeVaries("it counts in fractions");
  return ceil_div(distance, static_cast<double>(std::abs(step)));
}

Edges range(NodeReader& node) {
  node.has("stash_type");  // It concerns 16-bit floats only.
  const Formula count = max(range_length(node), 0);
  if (!(bounds(count, {}).high <= kMaxElements)) throw InputError("the range is endless or too large");
  return {tabulate("range", {Size(count)}, {reshape(node.input(0), {1}), reshape(node.input(2), {1})},
                   [](const Indices& at) { return load("x", {0}) + Value::index(at[0]) * load("z", {0}); })};
}

Edges shape(NodeReader& node) {
  const Shape x = node.input(0).shape();
  const auto position = [&](int64_t axis) {
    return std::clamp<int64_t>(axis < 0 ? axis + std::ssize(x) : axis, 0, std::ssize(x));
  };
  const int64_t start = position(node.integer("start", 0));
  const int64_t end = std::max(position(node.integer("end", std::ssize(x))), start);
  return {add_integers(node.graph(), {end - start}, {x.begin() + start, x.begin() + end})};
}

/// A `target` that varies copies the input's dimension in just those runs where it is 0. The tensor is empty
/// then, so an open dimension becomes 0. Where no dimension would be 0 the model itself fails, and `shape`
/// stays.
Shape with_copies_where_zero(Shape shape, const Shape& target, const Shape& x) {
  const auto simplest = [](const Size& gain) { return never_negative(0 - gain) ? Size(0) : gain; };
  Shape gains(shape.size());
  for (size_t d = 0; d < std::min(shape.size(), x.size()); ++d) {
    if (target[d].varies() && target[d] != x[d]) gains[d] = simplest(x[d] * Size(less(target[d], 1)));
  }
  const Size copies(less(0, std::reduce(gains.begin(), gains.end())));
  if (copies == 0) return shape;
  Size is_valid = 1;
  if (const auto open = std::ranges::find(target, Size(-1)); open != target.end()) {
    Size& size = shape[open - target.begin()];
    size = size - simplest(size * copies);
  } else {
    Shape copied = shape;
    for (size_t d = 0; d < shape.size(); ++d) copied[d] += gains[d];
    is_valid = Size(less(element_count(copied), 1));
  }
  for (size_t d = 0; d < shape.size(); ++d) shape[d] += simplest(gains[d] * is_valid);
  return shape;
}

Edges convert_reshape(NodeReader& node) {
  const Edge x = node.input(0);
  const Shape target = node.known_integers(1);
  const bool zero_copies = !node.flag("allowzero");
  Shape shape = target;
  for (size_t d = 0; zero_copies && d < std::min(shape.size(), x.rank()); ++d) {
    if (shape[d] == 0) shape[d] = x.size(d);
  }
  if (const auto open = std::ranges::find(shape, Size(-1)); open != shape.end()) {
    *open = 1;
    check_shape(shape, "the new shape");
    *open = x.elements() / element_count(shape);
  }
  const Edge y = reshape(x, shape);
  return {zero_copies ? reshape(y, with_copies_where_zero(shape, target, x.shape())) : y};
}

Edges flatten(NodeReader& node) {
  const Shape x = node.input(0).shape();
  const int64_t axis = node.integer("axis", 1);
  const auto split =
      x.begin() + (axis == std::ssize(x) ? axis : static_cast<int64_t>(resolve_axis(axis, x.size())));
  return {reshape(node.input(0), {element_count({x.begin(), split}), element_count({split, x.end()})})};
}

Edges squeeze(NodeReader& node) {
  const Edge x = node.input(0);
  const std::vector<size_t> axes = resolve_axes(node.list("axes", 1).value_or(Shape{}), x.rank());
  Shape shape;
  for (size_t d = 0; d < x.rank(); ++d) {
    const bool named = std::ranges::find(axes, d) != axes.end();
    if (named && x.size(d) != 1) throw InputError(fmt::format("axis {} has size {}, not 1", d, x.size(d)));
    if (axes.empty() ? x.size(d) > 1 || x.size(d) < 1 : !named) shape.push_back(x.size(d));
  }
  return {reshape(x, shape)};
}

Edges unsqueeze(NodeReader& node) {
  Shape shape = node.input(0).shape();
  const Shape listed = node.list("axes", 1).value_or(Shape{});
  std::vector<size_t> axes = resolve_axes(listed, shape.size() + listed.size());
  std::ranges::sort(axes);
  for (const size_t d : axes) shape.insert(shape.begin() + static_cast<ptrdiff_t>(d), 1);
  return {reshape(node.input(0), shape)};
}

Edges convert_transpose(NodeReader& node) {
  const Edge x = node.input(0);
  Shape reversed(x.rank());
  std::iota(reversed.rbegin(), reversed.rend(), 0);
  const std::vector<size_t> order = resolve_axes(node.integers("perm", reversed), x.rank());
  if (order.size() != x.rank()) throw InputError(fmt::format("'perm' needs {} values", x.rank()));
  return {transpose(x, order)};
}

Edges convert_concat(NodeReader& node) {
  if (!node.has("axis")) throw InputError("the attribute 'axis' is missing");
  return {concat(node.inputs(), resolve_axis(node.integer("axis", 0), node.input(0).rank()))};
}

Edges split(NodeReader& node) {
  const Edge x = node.input(0);
  const size_t d = resolve_axis(node.integer("axis", 0), x.rank());
  const int64_t parts = node.output_count();
  if (parts == 0 || node.integer("num_outputs", parts) != parts) {
    throw InputError("'num_outputs' is not the number of its outputs");
  }
  Shape even(static_cast<size_t>(parts), (x.size(d) + parts - 1) / parts);
  if (node.opset() >= 18) even.back() = x.size(d) - (parts - 1) * even.front();
  const Shape sizes = node.list("split", 1).value_or(even);
  const auto fits = [&](const Size& size) { return size >= 0 && size <= x.size(d); };
  if (std::ssize(sizes) != parts || !std::ranges::all_of(sizes, fits) ||
      std::reduce(sizes.begin(), sizes.end()) != x.size(d)) {
    throw InputError(fmt::format("cannot split a size of {} into those {} parts", x.size(d), parts));
  }
  Edges outputs;
  Size start = 0;
  for (const Size& size : sizes) {
    outputs.push_back(slice(x, d, start, size));
    start += size;
  }
  return outputs;
}

Edges tile(NodeReader& node) {
  Edge x = node.input(0);
  const Shape repeats = node.known_integers(1);
  if (repeats.size() != x.rank()) throw InputError(fmt::format("it needs {} repeats", x.rank()));
  check_shape_or_empty(repeats, "the list of repeats");
  for (size_t d = 0; d < repeats.size(); ++d) {
    Shape shape = x.shape();
    const auto position = shape.begin() + static_cast<ptrdiff_t>(d);
    const Edge once =
        reshape(x, {element_count({shape.begin(), position}), 1, element_count({position, shape.end()})});
    shape[d] *= repeats[d];
    x = reshape(expand(once, {1, repeats[d], 1}), shape);
  }
  return {x};
}

}  // namespace

ConverterTable shape_converters() {
  return {
      {"Concat", convert_concat},
      {"Constant", constant},
      {"ConstantOfShape", constant_of_shape},
      {"Expand", [](NodeReader& node) { return Edges{expand(node.input(0), node.known_integers(1))}; }},
      {"Flatten", flatten},
      {"Identity", [](NodeReader& node) { return Edges{node.input(0)}; }},
      {"Range", range},
      {"Reshape", convert_reshape},
      {"Shape", shape},
      {"Size",
       [](NodeReader& node) { return Edges{add_integers(node.graph(), {}, {node.input(0).elements()})}; }},
      {"Split", split},
      {"Squeeze", squeeze},
      {"Tile", tile},
      {"Transpose", convert_transpose},
      {"Unsqueeze", unsqueeze}};
}

}  // namespace runnel::onnx_import
