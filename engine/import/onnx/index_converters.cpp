#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "engine/import/onnx/converters.h"

namespace runnel::onnx_import {
namespace {

Shape counting(size_t count) {
  Shape numbers(count);
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}

Edges convert_slice(NodeReader& node) {
  Edge x = node.input(0);
  const Shape starts = node.list("starts", 1).value_or(Shape{});
  const Shape ends = node.list("ends", 2).value_or(Shape{});
  const std::vector<size_t> axes =
      resolve_axes(node.list("axes", 3).value_or(counting(starts.size())), x.rank());
  const Shape steps = node.has_input(4) ? node.known_integers(4) : Shape(starts.size(), 1);
  if (ends.size() != starts.size() || axes.size() != starts.size() || steps.size() != starts.size()) {
    throw InputError("its starts, ends, axes and steps differ in number");
  }
  for (size_t a = 0; a < axes.size(); ++a) {
    const Size size = x.size(axes[a]);
    const int64_t step = steps[a];
    if (step == 0) throw InputError("a step is 0");
    const auto clamped = [&](const Size& index, int64_t lowest) {
      return smaller(larger(index < 0 ? index + size : index, lowest), step > 0 ? size : size - 1);
    };
    const Size start = clamped(starts[a], 0);
    // Exporters write the largest integer for "to the end", also backward, and ONNX Runtime honours that.
    const bool runs_to_the_start = step < 0 && (ends[a] == INT64_MAX || ends[a] == INT32_MAX);
    const Size end = runs_to_the_start ? Size(-1) : clamped(ends[a], step > 0 ? 0 : -1);
    const Size length = larger((end - start) * (step > 0 ? 1 : -1), 0);
    x = slice(x, axes[a], start, tiles_needed(length, std::min(std::abs(step), kMaxElements)), step);
  }
  return {x};
}

Edges convert_gather(NodeReader& node) {
  const Edge x = node.input(0);
  return {
      take(x, node.input(1), resolve_axis(node.integer("axis", 0), x.rank()), "an index of " + node.title())};
}

Edges gather_elements(NodeReader& node) {
  const Edge x = node.input(0);
  const Edge indices = node.input(1);
  const size_t d = resolve_axis(node.integer("axis", 0), x.rank());
  if (indices.rank() != x.rank()) throw InputError("the data and the indices differ in rank");
  require_indices(indices, x.size(d), "an index of " + node.title());
  return {tabulate("gather", indices.shape(), {x, indices}, [&](const Indices& at) {
    return gather("x", at, d, wrapped_index(load("z", at), x.size(d)));
  })};
}

// The dimensions that a row of indices addresses count as one.
Edges gather_nd(NodeReader& node) {
  const Shape x = node.input(0).shape();
  const Shape z = node.input(1).shape();
  const int64_t batch = node.integer("batch_dims", 0);
  if (batch < 0 || batch >= std::ssize(z) || z.back() < 1 || batch + z.back() > std::ssize(x) ||
      !std::equal(z.begin(), z.begin() + batch, x.begin())) {
    throw InputError(
        fmt::format("indices of shape {} do not fit data of shape {}", shape_text(z), shape_text(x)));
  }
  const Shape addressed(x.begin() + batch, x.begin() + batch + z.back());
  const Shape rest(x.begin() + batch + z.back(), x.end());
  const Shape flat{element_count({z.begin(), z.begin() + batch}),
                   element_count({z.begin() + batch, z.end() - 1}), element_count(rest)};
  const Edge indices = reshape(node.input(1), {flat[0], flat[1], z.back()});
  require_index_rows(node, indices, addressed);
  const Edge data = reshape(node.input(0), {flat[0], element_count(addressed), flat[2]});
  const Edge picked = tabulate("gather", flat, {data, indices}, [&](const Indices& at) {
    return gather("x", at, 1, flat_position("z", {at[0], at[1]}, addressed));
  });
  Shape shape(z.begin(), z.end() - 1);
  shape.insert(shape.end(), rest.begin(), rest.end());
  return {reshape(picked, shape)};
}

/// Where a padded position reads a dimension of `size`.
Formula padded_source(const std::string& mode, const Formula& position, const Size& size) {
  if (mode == "constant") return position;
  if (mode == "wrap") return mod(position, larger(size, 1));
  if (mode == "edge" || size == 1) return min(max(position, 0), size - 1);
  if (size.varies() && size.smallest() < 2)
    throw SizeVaries("it reflects a dimension that may have a single element");
  const Formula phase = mod(position, 2 * size - 2);
  return min(phase, 2 * size - 2 - phase);
}

Edges pad(NodeReader& node) {
  Edge x = node.input(0);
  const std::string mode = node.choice("mode", {"constant", "reflect", "edge", "wrap"});
  const Shape pads = node.list("pads", 1).value_or(Shape{});
  const Edge fill = node.has_input(2) ? reshape(node.input_like(2, x), {})
                                      : add_constant(node.graph(), {}, {node.real("value", 0)});
  const std::vector<size_t> axes =
      resolve_axes(node.has_input(3) ? node.known_integers(3) : counting(x.rank()), x.rank());
  if (pads.size() != 2 * axes.size()) {
    throw InputError(fmt::format("'pads' needs {} values", 2 * axes.size()));
  }
  Shape shape = x.shape();
  Shape before(x.rank());
  for (size_t a = 0; a < axes.size(); ++a) {
    const size_t d = axes[a];
    const auto side = [&](size_t at) { return smaller(larger(pads[at], -kMaxElements), kMaxElements); };
    const Size first = side(a);
    const Size last = side(axes.size() + a);
    const Size kept = x.size(d) + smaller(first, 0) + smaller(last, 0);
    if (kept < 0) throw InputError("the negative pads cut more than there is");
    shape[d] += first + last;
    before[d] = larger(first, 0);
    x = slice(x, d, before[d] - first, kept);
  }
  if (shape == x.shape()) return {x};
  for (size_t d = 0; d < shape.size() && mode != "constant"; ++d) {
    if (shape[d] != x.size(d)) require_elements(x, d, shape, node.title());
  }
  if (x.elements() == 0) return {expand(cast(fill, x.type()), shape)};
  return {tabulate("pad", shape, {x, fill}, [&](Indices at) {
    Formula inside = 1;
    for (size_t d = 0; d < at.size(); ++d) {
      if (shape[d] == x.size(d)) continue;
      at[d] = padded_source(mode, at[d] - before[d], x.size(d));
      inside *= both(less(-1, at[d]), less(at[d], x.size(d)));
    }
    return mode == "constant" ? select(Value::index(inside), load_or(0, "x", at), load("z", {}))
                              : load_or(0, "x", at);
  })};
}

Edges trilu(NodeReader& node) {
  const Edge x = node.input(0);
  if (x.rank() < 2) throw InputError("it needs a matrix");
  const Edge diagonal = node.has_input(1) ? reshape(node.input(1), {}) : add_constant(node.graph(), {}, {0});
  const bool upper = node.flag("upper", true);
  return {tabulate("trilu", x.shape(), {x, diagonal}, [&](const Indices& at) {
    const Value distance = Value::index(at.back() - at[at.size() - 2]);
    return select(upper ? less(distance, load("z", {})) : less(load("z", {}), distance), 0, load("x", at));
  })};
}

}  // namespace

ConverterTable index_converters() {
  return {{"Gather", convert_gather}, {"GatherElements", gather_elements},
          {"GatherND", gather_nd},    {"Pad", pad},
          {"Slice", convert_slice},   {"Trilu", trilu}};
}

}  // namespace runnel::onnx_import
