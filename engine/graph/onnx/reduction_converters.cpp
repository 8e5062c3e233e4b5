#include <algorithm>
#include <cmath>

#include "engine/graph/onnx/converters.h"

namespace runnel::onnx_import {
namespace {

using operators::Reduction;

Edge times(Edge x, float factor) {
  return factor == 1 ? x : map("bias", {x}, [&](const Values& v) { return v[0] * factor; });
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
  const auto layer = [=](Edge weights, std::optional<Edge> shift) {
    Edge y = times(matmul(x, weights, transpose_x, transpose_w), alpha);
    if (is_vector) y = reshape(y, {y.elements()});
    return shift ? add_bias(y, *shift) : y;
  };
  if (given.rank() == 2 && w.is_constant() && (!bias || bias->is_constant())) {
    node.offer_rescale([=](Edge gain, Edge shift) {
      if (bias) shift = map("bias", {*bias, gain, shift}, [](const Values& v) { return v[0] * v[1] + v[2]; });
      return layer(apply_gain(w, transpose_w ? reshape(gain, {gain.elements(), 1}) : gain), shift);
    });
  }
  return {layer(w, bias)};
}

// A vector operand is a matrix of one row or column, which the result then loses again.
Edges convert_matmul(NodeReader& node) {
  const Edge x = node.input(0);
  const Edge w = node.input_like(1, x);
  const Edges matrices{x.rank() == 1 ? reshape(x, {1, x.size(0)}) : x,
                       w.rank() == 1 ? reshape(w, {w.size(0), 1}) : w};
  const Edge y = exact_sum(node, matrices, [](const Edges& pair) { return matmul(pair[0], pair[1]); });
  Shape shape = y.shape();
  if (x.rank() == 1) shape.erase(shape.end() - 2);
  if (w.rank() == 1) shape.pop_back();
  return {reshape(y, shape)};
}

using Dimensions = const std::set<size_t>&;

Edge reduce_exactly(NodeReader& node, Edge x, Dimensions dimensions, Reduction kind) {
  if (dimensions.empty()) return x;
  if (is_floating(x.type()) || kind == Reduction::Max || kind == Reduction::Min) {
    return reduce(x, dimensions, kind);
  }
  const Edge sum =
      exact_sum(node, {x}, [&](const Edges& one) { return reduce(one[0], dimensions, Reduction::Sum); });
  const int64_t count = x.elements() / sum.elements();
  return kind == Reduction::Sum ? sum : map("div", {sum}, [&](const Values& v) {
    return truncated(v[0] / static_cast<float>(count));
  });
}

/// Reduces the first input. The `dimensions` keep size 1.
using Reduce = std::function<Edge(NodeReader&, Dimensions dimensions)>;

Reduce plain(Reduction kind) {
  return [=](NodeReader& node, Dimensions dimensions) {
    return reduce_exactly(node, node.input(0), dimensions, kind);
  };
}

Reduce sum_of_powers(int power) {
  return [=](NodeReader& node, Dimensions dimensions) {
    const Edge terms =
        map("pow", {node.input(0)}, [&](const Values& v) { return power == 1 ? abs(v[0]) : v[0] * v[0]; });
    return reduce_exactly(node, terms, dimensions, Reduction::Sum);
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
  const Edge shift = map("bias", {reduce_exactly(node, x, dimensions, Reduction::Max)},
                         [](const Values& v) { return select(less(abs(v[0]), INFINITY), v[0], 0); });
  const Edge terms = map("exp", {x, shift}, [](const Values& v) { return exp(v[0] - v[1]); });
  return map("log", {reduce_exactly(node, terms, dimensions, Reduction::Sum), shift},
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
      x = exact(node, tabulate("product", shape, {x}, [&](Indices at) {
                  at[d] *= kFactors;
                  Value product = load("x", at);
                  for (int64_t factor = 1; factor < std::min(kFactors, x.size(d)); ++factor) {
                    at[d] += 1;
                    product = product * load_or(1, "x", at);
                  }
                  return product;
                }));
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
  return {exact_sum(node, {node.input(0)}, [&](const Edges& one) {
    Edge x = one[0];
    for (int64_t span = 1; x.elements() > 0 && (span == 1 || span < x.size(d)); span *= kRadix) {
      const Axis part{"t", std::min(kRadix, (x.size(d) + span - 1) / span)};
      x = add_node("cumsum",
                   operators::tabulate(x.shape(), {{"x", x.shape()}},
                                       [&](Indices at) {
                                         at[d] +=
                                             (part.symbol() * span + (span == 1 ? skipped : 0)) * direction;
                                         return load_or(0, "x", at);
                                       },
                                       {part}),
                   {x});
    }
    return x;
  })};
}

}  // namespace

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
