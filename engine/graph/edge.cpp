#include "engine/graph/edge.h"

#include <fmt/format.h>

#include <algorithm>

#include "engine/tensor/operators.h"

namespace runnel {
namespace {

/// The reference evaluator needs seconds for this many. A larger node of constants runs as a kernel.
constexpr double kMaxFoldedFlops = 1e8;

/// The input's shape, then the output's if that differs.
std::string describe_sizes(const Computation& computation) {
  const auto text = [](Shape shape) {
    if (shape.size() > 2 && shape.front() == 1) shape.erase(shape.begin());
    return shape_text(shape);
  };
  const Shape& input = computation.tensors.front().shape;
  const Shape& output = computation.output().shape;
  return input == output ? text(input) : text(input) + "_to_" + text(output);
}

void check_fits_kernels(Edge operand) {
  const std::string& name = operand.graph->values[operand.id].name;
  if (!runs_in_kernels(operand.type())) {
    throw InputError(
        fmt::format("'{}' is {}, and kernels compute in float32 only", name, facts_of(operand.type()).name));
  }
  if (operand.is_constant()) {
    require_exact(operand, fmt::format("an integer of '{}' that a kernel reads", name));
  }
}

void replace_by_number(Computation& computation, const std::string& tensor, float number) {
  const auto replace = [&](const Access& access) {
    return access.tensor == tensor ? number : Value::load(access);
  };
  for (Stage& stage : computation.stages) {
    stage.term = map_loads(stage.term, replace);
    stage.result = map_loads(stage.result, replace);
  }
  std::erase_if(computation.tensors, [&](const Tensor& other) { return other.name == tensor; });
}

bool is_empty(const Shape& shape) { return std::ranges::find(shape, 0) != shape.end(); }

std::vector<operators::Operand> named(const Edges& operands) {
  std::vector<operators::Operand> list;
  for (const Edge& operand : operands) list.push_back({operand_name(list.size()), operand.shape()});
  return list;
}

}  // namespace

Edge add_constant(Graph& graph, const Shape& shape, std::vector<double> values, DataType type) {
  for (double& value : values) value = type == DataType::Float32 ? static_cast<float>(value) : value;
  return {&graph, graph.add_value({"constant", shape, type, Constant::held(std::move(values))})};
}

Edge add_node(const std::string& label, Computation computation, const Edges& operands,
              std::optional<DataType> type) {
  Graph& graph = *operands.at(0).graph;
  const std::vector<Tensor> tensors = computation.arguments();
  ensure(tensors.size() == operands.size(), "a node needs one value for each argument");
  std::vector<Constant> constants;
  for (size_t a = 0; a < tensors.size(); ++a) {
    if (operands[a].shape() != tensors[a].shape) {
      throw InputError(fmt::format("'{}' has shape {}, where {} is needed", graph.values[operands[a].id].name,
                                   shape_text(operands[a].shape()), shape_text(tensors[a].shape)));
    }
    if (operands[a].is_constant()) constants.push_back(graph.constant_of(operands[a].id).value());
  }
  GraphValue result{label, computation.output().shape, type.value_or(operands[0].type())};
  if (constants.size() == operands.size() && flop_count(computation) <= kMaxFoldedFlops) {
    result.constant = Constant::derived(std::move(computation), std::move(constants), result.type);
    return {&graph, graph.add_value(std::move(result))};
  }

  Node node{label,
            {},
            {},
            graph.add_value(std::move(result)),
            describe_sizes(computation),
            caption_of(label, computation)};
  for (size_t a = 0; a < tensors.size(); ++a) {
    check_fits_kernels(operands[a]);
    if (operands[a].is_constant()) computation.tensor(tensors[a].name).role = Role::Constant;
    if (operands[a].is_constant() && operands[a].rank() == 0) {
      replace_by_number(computation, tensors[a].name, static_cast<float>(operands[a].values().front()));
    } else {
      node.inputs.push_back(graph.storage_of(operands[a].id));
    }
  }
  node.computation = std::move(computation);
  graph.nodes.push_back(std::move(node));
  return {&graph, graph.nodes.back().output};
}

Edge map(const std::string& label, const Edges& operands, const std::function<Value(const Values&)>& function,
         std::optional<DataType> type) {
  Shape shape;
  for (const Edge& operand : operands) shape = broadcast_shapes(shape, operand.shape());
  if (is_empty(shape)) return add_constant(*operands[0].graph, shape, {}, type.value_or(operands[0].type()));
  return add_node(label, operators::elementwise(named(operands), function), operands, type);
}

std::string operand_name(size_t position) {
  return position == 0 ? "x" : position == 1 ? "z" : fmt::format("z{}", position);
}

Edge tabulate(const std::string& label, const Shape& shape, const Edges& operands,
              const std::function<Value(const Indices&)>& element) {
  if (is_empty(shape)) return add_constant(*operands[0].graph, shape, {}, operands[0].type());
  return add_node(label, operators::tabulate(shape, named(operands), element), operands);
}

Edge tabulate_reduced(const std::string& label, const Shape& shape, const Edges& operands, Reducer reducer,
                      int64_t count, const std::function<Value(const Indices&, const Formula& step)>& term) {
  if (is_empty(shape)) return add_constant(*operands[0].graph, shape, {}, operands[0].type());
  const Axis step{"step", count};
  Computation computation = operators::tabulate(
      shape, named(operands), [&](const Indices& at) { return term(at, step.symbol()); }, {step});
  computation.stages.front().reducer = reducer;
  return add_node(label, std::move(computation), operands);
}

Edge reshape(Edge x, const Shape& shape, std::optional<DataType> type) {
  if (shape == x.shape() && type.value_or(x.type()) == x.type()) return x;
  check_shape_or_empty(shape, "the new shape");
  if (element_count(shape) != x.elements()) {
    throw InputError(fmt::format("cannot reshape {} to {}", shape_text(x.shape()), shape_text(shape)));
  }
  Graph& graph = *x.graph;
  return {&graph, graph.add_value(
                      {graph.values[x.id].name, shape, type.value_or(x.type()), {}, graph.storage_of(x.id)})};
}

void require_range(Edge x, double low, double high, const std::string& what) {
  if (!x.is_constant()) return x.graph->checks.push_back({x.id, low, high, what});
  for (const double element : x.values()) {
    if (!(element >= low && element <= high))
      throw InputError(fmt::format("{} is {}, but must be from {} to {}", what, element, low, high));
  }
}

void require_exact(Edge x, const std::string& what) {
  if (facts_of(x.type()).highest > kMaxExactInteger) {
    require_range(x, -kMaxExactInteger, kMaxExactInteger, what);
  }
}

}  // namespace runnel
