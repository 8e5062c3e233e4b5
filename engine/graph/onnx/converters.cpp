#include "engine/graph/onnx/converters.h"

#include <algorithm>
#include <limits>

#include "engine/support/error.h"
#include "engine/tensor/operators.h"

namespace runnel::onnx_import {
namespace {

using Values = std::vector<Value>;
using Function = std::function<Value(const Values&)>;
using NamedInputs = std::vector<std::pair<std::string, ValueId>>;

ValueId elementwise(Graph& graph, const std::string& label, const NamedInputs& inputs,
                    const Function& function) {
  std::vector<operators::Operand> operands;
  std::vector<ValueId> ids;
  for (const auto& [name, id] : inputs) {
    operands.push_back({name, graph.values[id].shape});
    ids.push_back(id);
  }
  return graph.add_node(label, operators::elementwise(operands, function), ids);
}

Converter unary(const std::string& label, Value (*function)(const Value&)) {
  return [=](NodeReader& node) {
    return elementwise(node.graph(), label, {{"x", node.input(0)}},
                       [&](const Values& v) { return function(v[0]); });
  };
}

Converter binary(const std::string& label, ValueOp op) {
  return [=](NodeReader& node) {
    return elementwise(node.graph(), label, {{"x", node.input(0)}, {"z", node.input(1)}},
                       [&](const Values& v) { return Value::make(op, v); });
  };
}

ValueId clip(NodeReader& node) {
  NamedInputs inputs{{"x", node.input(0)}};
  if (node.has_input(1)) inputs.emplace_back("low", node.input(1));
  if (node.has_input(2)) inputs.emplace_back("high", node.input(2));
  return elementwise(node.graph(), "clip", inputs, [&](const Values& v) {
    constexpr float kLargest = std::numeric_limits<float>::max();
    const Value low = node.has_input(1) ? v[1] : node.real("min", -kLargest);
    return min(max(v[0], low), node.has_input(2) ? v.back() : node.real("max", kLargest));
  });
}

ValueId batch_norm(NodeReader& node) {
  if (node.integer("training_mode", 0) != 0 || node.integer("spatial", 1) != 1) {
    throw InputError("only inference by channel is supported");
  }
  node.has("momentum");
  const auto channel = [&](int position) {
    return per_channel(node.graph(), node.input(position), node.input(0));
  };
  const NamedInputs inputs{{"x", node.input(0)},
                           {"gain", channel(1)},
                           {"shift", channel(2)},
                           {"centre", channel(3)},
                           {"variance", channel(4)}};
  return elementwise(node.graph(), "norm", inputs, [&](const Values& v) {
    return (v[0] - v[3]) * (v[1] / sqrt(v[4] + node.real("epsilon", 1e-5F))) + v[2];
  });
}

ValueId gemm(NodeReader& node) {
  if (node.shape(0).size() != 2 || node.shape(1).size() != 2) throw InputError("it needs two matrices");
  const Computation product = operators::matmul(node.shape(0), node.shape(1), node.integer("transA", 0) != 0,
                                                node.integer("transB", 0) != 0);
  NamedInputs inputs{{"x", node.graph().add_node("dense", product, {node.input(0), node.input(1)})}};
  const float alpha = node.real("alpha", 1);
  const float beta = node.real("beta", 1);
  if (node.has_input(2) && beta != 0) inputs.emplace_back("bias", node.input(2));
  if (inputs.size() == 1 && alpha == 1) return inputs.front().second;
  return elementwise(node.graph(), "bias", inputs, [&](const Values& v) {
    const Value scaled = alpha == 1 ? v[0] : v[0] * alpha;
    return v.size() == 1 ? scaled : scaled + (beta == 1 ? v[1] : v[1] * beta);
  });
}

// A vector operand is a matrix of one row or column, which the result then loses again.
ValueId matmul(NodeReader& node) {
  Graph& graph = node.graph();
  Shape x = node.shape(0);
  Shape w = node.shape(1);
  const bool row = x.size() == 1;
  const bool column = w.size() == 1;
  if (row) x.insert(x.begin(), 1);
  if (column) w.push_back(1);
  const std::string label = graph.is_constant(node.input(1)) ? "dense" : "matmul";
  const ValueId y = graph.add_node(label, operators::matmul(x, w),
                                   {graph.reshape(node.input(0), x), graph.reshape(node.input(1), w)});
  Shape shape = graph.values[y].shape;
  if (row) shape.erase(shape.end() - 2);
  if (column) shape.pop_back();
  return graph.reshape(y, shape);
}

std::set<size_t> dimensions_from(size_t first, size_t rank) {
  std::set<size_t> dimensions;
  for (size_t d = first; d < rank; ++d) dimensions.insert(d);
  return dimensions;
}

Converter reduction(const std::string& label, operators::Reduction kind) {
  return [=](NodeReader& node) {
    const Shape x = node.shape(0);
    const bool keep = node.integer("keepdims", 1) != 0;
    const bool empty_means_none = node.integer("noop_with_empty_axes", 0) != 0;
    std::set<size_t> dimensions;
    for (const int64_t axis : node.has_input(1) ? node.constant_integers(1) : node.integers("axes", {})) {
      dimensions.insert(resolve_axis(axis, x.size()));
    }
    if (dimensions.empty() && (empty_means_none || x.empty())) return node.input(0);
    if (dimensions.empty()) dimensions = dimensions_from(0, x.size());
    const ValueId y = node.graph().add_node(label, operators::reduce(x, dimensions, kind), {node.input(0)});
    Shape shape;
    for (size_t d = 0; d < x.size(); ++d) {
      if (!dimensions.contains(d)) shape.push_back(x[d]);
    }
    return keep ? y : node.graph().reshape(y, shape);
  };
}

Converter global_pool(const std::string& label, operators::Reduction kind) {
  return [=](NodeReader& node) {
    return node.graph().add_node(
        label, operators::reduce(node.shape(0), dimensions_from(2, node.shape(0).size()), kind),
        {node.input(0)});
  };
}

// Before opset 13, all the dimensions from the axis on count as one.
ValueId softmax(NodeReader& node) {
  const Shape x = node.shape(0);
  const bool flattens = node.opset() < 13;
  const size_t axis = resolve_axis(node.integer("axis", flattens ? 1 : -1), x.size());
  return node.graph().add_node(
      "softmax", operators::softmax(x, flattens ? dimensions_from(axis, x.size()) : std::set{axis}),
      {node.input(0)});
}

ValueId layer_norm(NodeReader& node) {
  node.has("stash_type");
  const Shape x = node.shape(0);
  const Computation norm =
      operators::layer_norm(x, resolve_axis(node.integer("axis", -1), x.size()), node.real("epsilon", 1e-5F));
  const NamedInputs inputs{{"x", node.graph().add_node("layer_norm", norm, {node.input(0)})},
                           {"gain", node.input(1)}};
  const ValueId scaled =
      elementwise(node.graph(), "bias", inputs, [](const Values& v) { return v[0] * v[1]; });
  return node.has_input(2) ? add_bias(node.graph(), scaled, node.input(2)) : scaled;
}

ValueId reshape(NodeReader& node) {
  const Shape x = node.shape(0);
  Shape shape = node.constant_integers(1);
  const bool zero_copies = node.integer("allowzero", 0) == 0;
  for (size_t d = 0; d < std::min(shape.size(), x.size()); ++d) {
    if (shape[d] == 0 && zero_copies) shape[d] = x[d];
  }
  if (const auto open = std::ranges::find(shape, -1); open != shape.end()) {
    *open = 1;
    check_shape(shape, "the new shape");
    *open = element_count(x) / element_count(shape);
  }
  return node.graph().reshape(node.input(0), shape);
}

ValueId flatten(NodeReader& node) {
  const Shape x = node.shape(0);
  const int64_t axis = node.integer("axis", 1);
  const int64_t split = axis == std::ssize(x) ? axis : static_cast<int64_t>(resolve_axis(axis, x.size()));
  const int64_t rows = element_count({x.begin(), x.begin() + split});
  return node.graph().reshape(node.input(0), {rows, element_count(x) / rows});
}

ConverterTable make_table() {
  ConverterTable table{
      {"Add", binary("add", ValueOp::Add)},
      {"BatchNormalization", batch_norm},
      {"Clip", clip},
      {"Div", binary("div", ValueOp::Div)},
      {"Exp", unary("exp", [](const Value& x) { return exp(x); })},
      {"Flatten", flatten},
      {"Gemm", gemm},
      {"GlobalAveragePool", global_pool("mean", operators::Reduction::Mean)},
      {"GlobalMaxPool", global_pool("max", operators::Reduction::Max)},
      {"Identity", [](NodeReader& node) { return node.input(0); }},
      {"LayerNormalization", layer_norm},
      {"MatMul", matmul},
      {"Mul", binary("mul", ValueOp::Mul)},
      {"ReduceMax", reduction("max", operators::Reduction::Max)},
      {"ReduceMean", reduction("mean", operators::Reduction::Mean)},
      {"ReduceSum", reduction("sum", operators::Reduction::Sum)},
      {"Relu", unary("relu", [](const Value& x) { return max(x, 0); })},
      {"Reshape", reshape},
      {"Sigmoid", unary("sigmoid", [](const Value& x) { return Value(1) / (exp(x * -1) + 1); })},
      {"Softmax", softmax},
      {"Sqrt", unary("sqrt", [](const Value& x) { return sqrt(x); })},
      {"Sub", binary("sub", ValueOp::Sub)},
      {"Tanh", unary("tanh", [](const Value& x) { return Value(1) - Value(2) / (exp(x * 2) + 1); })},
  };
  table.merge(window_converters());
  return table;
}

}  // namespace

const ConverterTable& converters() {
  static const ConverterTable table = make_table();
  return table;
}

ValueId per_channel(Graph& graph, ValueId vector, ValueId image) {
  const Shape x = graph.values[image].shape;
  if (x.size() < 2) throw InputError("the input has no channel dimension");
  Shape shape(x.size() - 1, 1);
  shape.front() = x[1];
  return graph.reshape(vector, shape);
}

ValueId add_bias(Graph& graph, ValueId x, ValueId bias) {
  return elementwise(graph, "bias", {{"x", x}, {"bias", bias}}, [](const Values& v) { return v[0] + v[1]; });
}

}  // namespace runnel::onnx_import
