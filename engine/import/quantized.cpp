#include "engine/import/quantized.h"

#include <algorithm>

#include "engine/graph/edge_operators.h"
#include "engine/graph/size_folding.h"

namespace runnel {
namespace {

/// `function` of an element of `x`, its scale and its zero point.
Computation with_parameters(Edge x, const Quantization& form,
                            const std::function<Value(const Values&)>& function) {
  const auto parameter = [&](const char* name, Edge edge, Indices at) {
    at.resize(edge.rank());
    for (size_t d = 0; d < at.size(); ++d)
      at[d] = edge.size(d) == 1 ? 0 : d == form.axis ? floor_div(at[d], form.block) : at[d];
    return load(name, at);
  };
  return operators::tabulate(x.shape(),
                             {{"x", x.shape()}, {"scale", form.scale.shape()}, {"zero", form.zero.shape()}},
                             [&](const Indices& at) {
                               return function({load("x", at), parameter("scale", form.scale, at),
                                                parameter("zero", form.zero, at)});
                             });
}

/// A number that is not written into the kernel, so that layers which differ in such numbers alone share a
/// task.
Edge as_argument(Edge x) { return x.rank() == 0 ? reshape(x, {1}) : x; }

Quantization with_arguments(const Quantization& form) {
  return {as_argument(form.scale), as_argument(form.zero), form.axis, form.block};
}

bool is_zero(Edge x) {
  return x.is_constant() && std::ranges::all_of(x.values(), [](double value) { return value == 0; });
}

Edge sums_over(Edge x, const std::set<size_t>& dimensions) {
  return add_node("sum", operators::reduce(x.shape(), dimensions, operators::Reduction::Sum), {x},
                  DataType::Int32);
}

Edge difference(Edge x, Edge zero, DataType type) {
  return map("bias", {x, zero}, [](const Values& v) { return v[0] - v[1]; }, type);
}

/// The matrix instructions take signed weights, and a constant can be shifted for nothing. Tools have an
/// option to leave a bit spare, which a faster instruction of plain x86 needs.
void suit_instructions(Edge& w, Edge& zero) {
  if (size_of(w.type()) != 1 || !w.is_constant()) return;
  const int middle = w.type() == DataType::Uint8 ? 128 : 0;
  const Constant given = w.graph->constant_of(w.id).value();
  const auto is_small = [&](char byte) {
    return std::abs(static_cast<int8_t>(byte - middle)) <= facts_of(DataType::Int7).highest;
  };
  const DataType type = std::ranges::all_of(given.tensor().bytes, is_small) ? DataType::Int7 : DataType::Int8;
  const auto read = [=](std::span<char> to) {
    given.read(to);
    for (char& byte : to) byte = static_cast<char>(byte - middle);
  };
  w.id = w.graph->add_value(
      {w.graph->values[w.id].name, w.shape(), type, Constant::stored(given.size(), type, read)});
  zero = difference(zero, add_constant(*w.graph, {}, {static_cast<double>(middle)}, DataType::Int32),
                    DataType::Int32);
}

/// `sums - zero * totals`
Edge less_product(Edge sums, Edge zero, Edge totals) {
  if (!zero.is_constant() || !totals.is_constant())
    return map("bias", {sums, zero, totals}, [](const Values& v) { return v[0] - v[1] * v[2]; });
  return difference(sums, map("bias", {totals, zero}, [](const Values& v) { return v[0] * v[1]; }),
                    DataType::Int32);
}

/// With sums over k: (x - a)(w - b) = x w - a w - b (x - a). The totals are asked for only where they are
/// needed.
Edge without_zero_points(Edge sums, Edge x_zero, Edge w_zero, const Size& terms,
                         const std::function<Edge()>& x_totals, const std::function<Edge()>& w_totals) {
  if (!is_zero(x_zero)) sums = less_product(sums, x_zero, w_totals());
  if (is_zero(w_zero)) return sums;
  return less_product(
      sums, w_zero, less_product(x_totals(), x_zero, add_sizes(*sums.graph, {}, {{terms}}, DataType::Int32)));
}

}  // namespace

Edge quantize(Edge x, const Quantization& given) {
  const Quantization form = with_arguments(given);
  const TypeFacts& facts = facts_of(form.zero.type());
  if (x.elements() == 0) return cast(x, facts.type);
  const auto element = [&](const Values& v) {
    return min(max(static_cast<float>(facts.lowest), rounded(to_float(v[0]) / v[1]) + v[2]),
               static_cast<float>(facts.highest));
  };
  return add_node("quantize", with_parameters(x, form, element), {x, form.scale, form.zero}, facts.type);
}

Edge dequantize(const Quantized& q, DataType type) {
  if (q.values.elements() == 0) return cast(q.values, type);
  Quantization form = with_arguments(q.form);
  const bool has_zero = !is_zero(form.zero);
  if (!has_zero) form.zero = add_constant(*q.values.graph, {}, {0});
  const Computation computation = with_parameters(
      q.values, form, [&](const Values& v) { return to_float(has_zero ? v[0] - v[2] : v[0]) * v[1]; });
  const Edges operands{q.values, form.scale, form.zero};
  return q.values.rank() < 2 ? add_node("dequantize", computation, operands, type)
                             : add_unfolded_node("dequantize", computation, operands, type);
}

// The rows are reduced first, which the threads can share.
Quantization dynamic_quantization(Edge x) {
  const Size length = x.rank() > 1 && x.elements() != 0 ? x.shape().back() : x.elements();
  const Edge rows = reshape(x, {length == 0 ? Size(1) : x.elements() / length, length});
  const auto extreme = [&](operators::Reduction kind) {
    return reshape(reduce(reduce(rows, {1}, kind), {0}, kind), {});
  };
  const Edge lowest = extreme(operators::Reduction::Min);
  const Edge scale = map("scale", {extreme(operators::Reduction::Max), lowest}, [](const Values& v) {
    const Value range = max(v[0], 0) - min(v[1], 0);
    return select(equal(range, 0), 1, range / 255);
  });
  return {scale, map(
                     "zero", {lowest, scale},
                     [](const Values& v) { return rounded(min(Value(0) - min(v[0], 0) / v[1], 255)); },
                     DataType::Uint8)};
}

bool multiply_as_integers(const Quantized& x, const Quantized& w, size_t channels, const Size& terms) {
  constexpr int64_t kMaxTerms = INT32_MAX / (255 * 255);
  return size_of(x.values.type()) == 1 && size_of(w.values.type()) == 1 && x.form.is_per_tensor() &&
         w.form.changes_only_along(channels) && terms.largest() <= kMaxTerms;
}

Edge integer_matmul(Edge x, Edge x_zero, Edge w, Edge w_zero, bool transpose_x, bool transpose_w) {
  suit_instructions(w, w_zero);
  const Edge sums =
      add_node(w.is_constant() ? "dense" : "matmul",
               operators::matmul(x.shape(), w.shape(), transpose_x, transpose_w), {x, w}, DataType::Int32);
  const auto totals = [](Edge matrix, size_t from_end, bool is_transposed) {
    const Edge result = sums_over(matrix, {matrix.rank() - (is_transposed ? 3 - from_end : from_end)});
    Shape shape = result.shape();
    if (is_transposed) std::swap(shape[shape.size() - 1], shape[shape.size() - 2]);
    return reshape(result, shape);
  };
  return without_zero_points(
      sums, x_zero, w_zero, x.size(x.rank() - (transpose_x ? 2 : 1)),
      [&] { return totals(x, 1, transpose_x); }, [&] { return totals(w, 2, transpose_w); });
}

// The padding stands for 0, so it holds the zero point. Where that cannot be, the zero point is subtracted
// first, and so it is from the few weights of a grouped convolution.
Edge integer_convolution(Edge x, Edge x_zero, Edge w, Edge w_zero, const Convolve& convolve) {
  Graph& graph = *x.graph;
  const auto subtract = [&](Edge& values, Edge& zero) {
    values = difference(values, zero, DataType::Int16);
    zero = add_constant(graph, {}, {0}, DataType::Int16);
  };
  suit_instructions(w, w_zero);
  if (!x_zero.is_constant()) subtract(x, x_zero);
  if (w.size(1) != x.size(1) && !is_zero(w_zero)) subtract(w, w_zero);
  const auto padding = static_cast<float>(x_zero.values().front());
  const Edge sums = convolve(x, w, padding);
  Shape one_filter = w.shape();
  one_filter.front() = 1;
  return without_zero_points(
      sums, x_zero, w_zero.rank() == 0 ? w_zero : per_channel(w_zero, sums), element_count(one_filter),
      [&] { return convolve(x, expand(add_constant(graph, {}, {1}, DataType::Int8), one_filter), padding); },
      [&] { return per_channel(sums_over(w, dimensions_from(1, w.rank())), sums); });
}

Edge scaled_sums(Edge sums, Edge x_scale, Edge w_scale, DataType type) {
  const Edge scale = map(
      "bias", {x_scale, w_scale}, [](const Values& v) { return to_float(v[0]) * v[1]; }, DataType::Float32);
  return map(
      "bias", {sums, sums.rank() == 0 ? scale : as_argument(scale)},
      [](const Values& v) { return to_float(v[0]) * v[1]; }, type);
}

}  // namespace runnel
