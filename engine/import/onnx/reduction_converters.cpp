#include <algorithm>
#include <cmath>

#include "engine/import/onnx/converters.h"

namespace runnel::onnx_import {
namespace {

using operators::Reduction;

Edge times(Edge x, float factor) {
  return factor == 1 ? x : map("bias", {x}, [&](const Values& v) { return v[0] * factor; });
}

/// The product of a node's first two inputs as integers, if both are quantised so that it can be.
std::optional<Edge> quantized_product(NodeReader& node, bool transpose_x, bool transpose_w) {
  const std::optional<Quantized> x = node.quantized(0), w = node.quantized(1);
  if (!w || w->values.rank() < 2 || node.input(0).rank() < 2 || node.input(0).elements() == 0) return {};
  const size_t rank = w->values.rank();
  const Size terms = w->values.size(rank - (transpose_w ? 1 : 2));
  const bool has_blocks = w->form.block % 2 == 0 && w->form.axis == 0 && rank == 2 &&
                          w->values.is_constant() && size_of(w->values.type()) == 1;
  if (has_blocks && !transpose_x && !transpose_w && node.input(0).shape().back() == terms)
    return block_product(node.input(0), as_block_weights(*w), false);
  if (!x || !multiply_as_integers(*x, *w, rank - (transpose_w ? 2 : 1), terms)) return {};
  const auto as_row = [](Edge parameter) {
    return parameter.rank() == 0 ? parameter : reshape(parameter, {parameter.elements()});
  };
  const Edge sums =
      integer_matmul(x->values, x->form.zero, w->values, as_row(w->form.zero), transpose_x, transpose_w);
  return scaled_sums(sums, x->form.scale, as_row(w->form.scale), node.input(0).type());
}

Edges gemm(NodeReader& node) {
  node.has("broadcast");
  const Edge given = node.floats(0);
  const Edge w = node.input_like(1, given);
  // From opset 29, the first operand may also be a vector or a stack of matrices.
  const bool fits = node.opset() < 29 ? given.rank() == 2 : given.rank() >= 1;
  if (!fits || w.rank() != 2) throw InputError("it needs two matrices");
  const bool is_vector = given.rank() == 1;
  const Edge x = is_vector ? reshape(given, {1, given.size(0)}) : given;
  const bool transpose_x = node.flag("transA") && !is_vector;
  const bool transpose_w = node.flag("transB");
  const float alpha = node.real("alpha", 1);
  const float beta = node.real("beta", 1);
  std::optional<Edge> bias;
  if (node.has_input(2) && beta != 0) bias = times(node.input_like(2, x), beta);
  if (const std::optional<Edge> y = quantized_product(node, transpose_x, transpose_w))
    return {bias ? add_bias(times(*y, alpha), *bias) : times(*y, alpha)};
  const auto product = [=](std::optional<Edge> gain) {
    const Edge weights =
        gain ? apply_gain(w, transpose_w ? reshape(*gain, {gain->elements(), 1}) : *gain) : w;
    const Edge y = times(matmul(x, weights, transpose_x, transpose_w), alpha);
    return is_vector ? reshape(y, {y.elements()}) : y;
  };
  if (given.rank() == 2 && w.is_constant() && (!bias || bias->is_constant()))
    node.offer_rescale({product, bias});
  return {bias ? add_bias(product({}), *bias) : product({})};
}

Edges convert_matmul(NodeReader& node) {
  const Edge x = node.input(0), w = node.input_like(1, x);
  if (const std::optional<Edge> y = quantized_product(node, false, false)) return {*y};
  return {product_of_matrices(x, w, [](Edge a, Edge b) { return matmul(a, b); })};
}

using Dimensions = const std::set<size_t>&;

Edge reduce_any(Edge x, Dimensions dimensions, Reduction kind) {
  return dimensions.empty() ? x : reduce(x, dimensions, kind);
}

/// Reduces the first input. The `dimensions` keep size 1.
using Reduce = std::function<Edge(NodeReader&, Dimensions dimensions)>;

Reduce plain(Reduction kind) {
  return [=](NodeReader& node, Dimensions dimensions) { return reduce_any(node.input(0), dimensions, kind); };
}

Reduce sum_of_powers(int power) {
  return [=](NodeReader& node, Dimensions dimensions) {
    const Edge terms =
        map("pow", {node.input(0)}, [&](const Values& v) { return power == 1 ? abs(v[0]) : v[0] * v[0]; });
    return reduce_any(terms, dimensions, Reduction::Sum);
  };
}

Reduce followed_by(ValueOp op, const Reduce& first) {
  return [=](NodeReader& node, Dimensions dimensions) {
    node.floats(0);
    return map(std::string(op_name(op)), {first(node, dimensions)},
               [&](const Values& v) { return Value::make(op, v); });
  };
}

// The largest term is taken out first, so that no exponential overflows.
Edge log_sum_exp(NodeReader& node, Dimensions dimensions) {
  const Edge x = node.floats(0);
  const Edge shift = map("bias", {reduce_any(x, dimensions, Reduction::Max)},
                         [](const Values& v) { return select(less(abs(v[0]), INFINITY), v[0], 0); });
  const Edge terms = map("exp", {x, shift}, [](const Values& v) { return exp(v[0] - v[1]); });
  return map("log", {reduce_any(terms, dimensions, Reduction::Sum), shift},
             [](const Values& v) { return log(v[0]) + v[1]; });
}

// No reducer multiplies, so each pass multiplies a few neighbours.
Edge product_over(NodeReader& node, Dimensions dimensions) {
  constexpr int64_t kFactors = 4;
  Edge x = node.input(0);
  for (const size_t d : dimensions) {
    while (x.size(d) != 1) {
      Shape shape = x.shape();
      shape[d] = std::max<int64_t>((shape[d] + kFactors - 1) / kFactors, 1);
      if (x.elements() == 0) {
        x = expand(add_constant(node.graph(), {}, {1}, x.type()), shape);
        continue;
      }
      x = tabulate("product", shape, {x}, [&](Indices at) {
        at[d] *= kFactors;
        Value product = load("x", at);
        for (int64_t factor = 1; factor < std::min(kFactors, x.size(d).largest()); ++factor) {
          at[d] += 1;
          product = product * load_or(1, "x", at);
        }
        return product;
      });
    }
  }
  return x;
}

Converter reduction(const Reduce& reduce_over) {
  return [=](NodeReader& node) {
    const Edge x = node.input(0);
    const bool keep = node.flag("keepdims", true);
    const bool empty_means_none = node.flag("noop_with_empty_axes");
    std::set<size_t> dimensions;
    for (const int64_t axis : node.list("axes", 1).value_or(Shape{})) {
      dimensions.insert(resolve_axis(axis, x.rank()));
    }
    if (dimensions.empty() && !empty_means_none && x.rank() > 0) dimensions = dimensions_from(0, x.rank());
    const Edge y = reduce_over(node, dimensions);
    Shape shape;
    for (size_t d = 0; d < x.rank(); ++d) {
      if (!dimensions.contains(d)) shape.push_back(x.size(d));
    }
    return Edges{keep ? y : reshape(y, shape)};
  };
}

Converter global_pool(Reduction kind) {
  return [=](NodeReader& node) {
    return Edges{reduce(node.floats(0), dimensions_from(2, node.input(0).rank()), kind)};
  };
}

// Each pass adds up to 16 partial sums of the pass before it, so the work grows as n log n.
Edges cumulative_sum(NodeReader& node) {
  constexpr int64_t kRadix = 16;
  if (node.input(1).elements() != 1) throw InputError("it needs one axis");
  const size_t d = resolve_axis(node.known_integers(1).front(), node.input(0).rank());
  const int64_t direction = node.flag("reverse") ? 1 : -1;
  const int64_t skipped = node.flag("exclusive") ? 1 : 0;
  Edge x = node.input(0);
  for (int64_t span = 1; x.elements() != 0 && (span == 1 || span < x.size(d).largest()); span *= kRadix) {
    x = tabulate_reduced("cumsum", x.shape(), {x}, Reducer::Sum,
                         std::min(kRadix, tiles_needed(x.size(d).largest(), span)),
                         [&](Indices at, const Formula& part) {
                           at[d] += (part * span + (span == 1 ? skipped : 0)) * direction;
                           return load_or(0, "x", at);
                         });
  }
  return {x};
}

}  // namespace

Edge product_of_matrices(Edge x, Edge w, const std::function<Edge(Edge, Edge)>& multiply) {
  const Edge y = multiply(x.rank() == 1 ? reshape(x, {1, x.size(0)}) : x,
                          w.rank() == 1 ? reshape(w, {w.size(0), 1}) : w);
  Shape shape = y.shape();
  if (x.rank() == 1) shape.erase(shape.end() - 2);
  if (w.rank() == 1) shape.pop_back();
  return reshape(y, shape);
}

ConverterTable reduction_converters() {
  return {{"CumSum", cumulative_sum},
          {"Gemm", gemm},
          {"GlobalAveragePool", global_pool(Reduction::Mean)},
          {"GlobalMaxPool", global_pool(Reduction::Max)},
          {"MatMul", convert_matmul},
          {"ReduceL1", reduction(sum_of_powers(1))},
          {"ReduceL2", reduction(followed_by(ValueOp::Sqrt, sum_of_powers(2)))},
          {"ReduceLogSum", reduction(followed_by(ValueOp::Log, plain(Reduction::Sum)))},
          {"ReduceLogSumExp", reduction(log_sum_exp)},
          {"ReduceMax", reduction(plain(Reduction::Max))},
          {"ReduceMean", reduction(plain(Reduction::Mean))},
          {"ReduceMin", reduction(plain(Reduction::Min))},
          {"ReduceProd", reduction(product_over)},
          {"ReduceSum", reduction(plain(Reduction::Sum))},
          {"ReduceSumSquare", reduction(sum_of_powers(2))}};
}

}  // namespace runnel::onnx_import
