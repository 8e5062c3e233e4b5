#include "engine/graph/edge.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "engine/formula/polynomial.h"
#include "engine/graph/size_folding.h"
#include "engine/tensor/operators.h"
#include "engine/tensor/typing.h"

namespace runnel {
namespace {

/// The reference evaluator needs seconds for this many. A larger node of constants runs as a kernel.
constexpr double kMaxFoldedFlops = 1e8;

/// The input's shape, then the output's if that differs.
std::string describe_sizes(const Computation& computation) {
  const auto text = [](Shape shape) {
    if (shape.size() > 2 && shape.front() == 1) shape.erase(shape.begin());
    // A task's name is typed in shells, and a formula can be long.
    std::vector<std::string> sizes;
    for (const Size& size : shape) sizes.push_back(size.varies() ? "N" : to_string(size));
    return shape.empty() ? shape_text(shape) : fmt::format("{}", fmt::join(sizes, "x"));
  };
  const Shape& input = computation.tensors.front().shape;
  const Shape& output = computation.output().shape;
  return input == output ? text(input) : text(input) + "_to_" + text(output);
}

/// A constant of rank 0 whose value an expression can hold.
std::optional<float> as_number(Edge operand) {
  if (!operand.is_constant() || operand.rank() != 0) return {};
  const Exact value = operand.graph->constant_of(operand.id)->tensor().elements<Exact>().front();
  const auto number = static_cast<float>(value);
  return number == value || std::isnan(value) ? std::optional(number) : std::nullopt;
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

std::optional<ValueId> unrounded_of(Edge x) { return x.graph->values[x.graph->storage_of(x.id)].unrounded; }

/// Gives the computation's tensors the types and roles of the operands, and returns those that it still
/// reads.
Edges bind_operands(Computation& computation, const Edges& operands, DataType type) {
  const std::vector<Tensor> tensors = computation.arguments();
  ensure(tensors.size() == operands.size(), "a node needs one value for each argument");
  Edges kept;
  for (size_t a = 0; a < tensors.size(); ++a) {
    Edge operand = operands[a];
    if (const std::optional<ValueId> wide = unrounded_of(operand))
      operand = reshape({operand.graph, *wide}, operand.shape());
    if (operand.shape() != tensors[a].shape) {
      throw InputError(fmt::format("'{}' has shape {}, where {} is needed",
                                   operand.graph->values[operand.id].name, shape_text(operand.shape()),
                                   shape_text(tensors[a].shape)));
    }
    Tensor& tensor = computation.tensor(tensors[a].name);
    tensor.type = operand.type();
    if (operand.is_constant()) tensor.role = Role::Constant;
    if (const std::optional<float> number = as_number(operand)) {
      replace_by_number(computation, tensors[a].name, *number);
    } else {
      kept.push_back(operand);
    }
  }
  Stage& last = computation.stages.back();
  computation.tensor(last.target.tensor).type = type;
  if (last.reduces() && is_integer(type) && !own_type(last.term, leaf_types(computation.tensors, last)))
    last.term = Value::cast(type, last.term);
  return kept;
}

Edge add_kernel(Graph& graph, Node node, Computation computation, const Edges& operands) {
  node.output = graph.add_value({node.label, computation.output().shape, computation.output().type});
  for (const Edge& operand : operands) node.inputs.push_back(graph.storage_of(operand.id));
  node.computation = std::move(computation);
  for (const Tensor& tensor : node.computation.tensors) {
    if (tensor.type == DataType::Float64) throw InputError("it computes in float64, and kernels do not");
  }
  graph.nodes.push_back(std::move(node));
  return {&graph, graph.nodes.back().output};
}

Edge add_folded(const std::string& label, Computation computation, const Edges& operands, DataType type) {
  Graph& graph = *operands.at(0).graph;
  std::vector<Constant> constants;
  for (const Edge& operand : bind_operands(computation, operands, type))
    constants.push_back(graph.constant_of(operand.id).value());
  const Shape shape = computation.output().shape;
  return {&graph, graph.add_value(
                      {label, shape, type, Constant::derived(std::move(computation), std::move(constants))})};
}

/// Whether `value` may have more digits than the elements that it reads.
bool needs_rounding(const Value& value) {
  switch (value.op()) {
    case ValueOp::Constant:
    case ValueOp::Load:
    case ValueOp::Gather:
    case ValueOp::Cast: return false;
    case ValueOp::Select: return needs_rounding(value[1]) || needs_rounding(value[2]);
    default: return true;
  }
}

bool is_empty(const Shape& shape) { return std::ranges::count(shape, Size(0)) > 0; }

std::vector<operators::Operand> named(const Edges& operands) {
  std::vector<operators::Operand> list;
  for (const Edge& operand : operands) list.push_back({operand_name(list.size()), operand.shape()});
  return list;
}

}  // namespace

Edge add_constant(Graph& graph, const Shape& shape, const std::vector<double>& values, DataType type) {
  return {&graph, graph.add_value({"constant", shape, type, Constant::held(values, type)})};
}

Edge add_unfolded_node(const std::string& label, Computation computation, const Edges& operands,
                       DataType type) {
  Node node{label, {}, {}, 0, describe_sizes(computation), caption_of(label, computation)};
  const Edges kept = bind_operands(computation, operands, type);
  return add_kernel(*operands.at(0).graph, std::move(node), std::move(computation), kept);
}

Edge add_node(const std::string& label, Computation computation, const Edges& operands,
              std::optional<DataType> type) {
  const DataType result = type.value_or(operands.at(0).type());
  if (std::ranges::any_of(operands, [](Edge operand) { return !operand.sizes().empty(); })) {
    if (const std::optional<Edge> folded = fold_sizes(computation, operands, result)) return *folded;
  }
  if (!std::ranges::all_of(operands, &Edge::is_constant) || flop_count(computation) > kMaxFoldedFlops ||
      !computation.sizes().empty())
    return add_unfolded_node(label, std::move(computation), operands, result);
  const auto is_unrounded = [](Edge operand) { return unrounded_of(operand).has_value(); };
  const bool loses_digits = is_half(result) && (needs_rounding(computation.stages.back().result) ||
                                                std::ranges::any_of(operands, is_unrounded));
  std::optional<ValueId> unrounded;
  if (loses_digits) unrounded = add_folded(label, computation, operands, DataType::Float32).id;
  const Edge folded = add_folded(label, std::move(computation), operands, result);
  folded.graph->values[folded.id].unrounded = unrounded;
  return folded;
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
              const std::function<Value(const Indices&)>& element, std::optional<DataType> type) {
  if (is_empty(shape)) return add_constant(*operands[0].graph, shape, {}, type.value_or(operands[0].type()));
  return add_node(label, operators::tabulate(shape, named(operands), element), operands, type);
}

Edge tabulate_reduced(const std::string& label, const Shape& shape, const Edges& operands, Reducer reducer,
                      const Size& count,
                      const std::function<Value(const Indices&, const Formula& step)>& term,
                      std::optional<DataType> type) {
  if (is_empty(shape)) return add_constant(*operands[0].graph, shape, {}, type.value_or(operands[0].type()));
  const Axis step{"step", count};
  Computation computation = operators::tabulate(
      shape, named(operands), [&](const Indices& at) { return term(at, step.symbol()); }, {step});
  computation.stages.front().reducer = reducer;
  return add_node(label, std::move(computation), operands, type);
}

Edge reshape(Edge x, const Shape& shape) {
  if (shape == x.shape()) return x;
  check_shape_or_empty(shape, "the new shape");
  if (element_count(shape) != x.elements()) {
    throw InputError(fmt::format("cannot reshape {} to {}", shape_text(x.shape()), shape_text(shape)));
  }
  Graph& graph = *x.graph;
  return {&graph, graph.add_value({graph.values[x.id].name, shape, x.type(), {}, graph.storage_of(x.id)})};
}

void require_range(Edge x, const Formula& low, const Formula& high, const std::string& what) {
  const auto always_fits = [&](const Fraction& element) {
    return never_negative(element.over.formula() - low * element.under) &&
           never_negative(high * element.under - element.over);
  };
  if (!x.sizes().empty() && std::ranges::all_of(x.sizes(), always_fits)) return;
  if (x.is_constant() && RangeCheck{x.id, low, high, what}.holds_for(x.values())) return;
  if (!x.is_constant() || varies(low) || varies(high)) {
    // The runtime reads only these types.
    const DataType wide = x.type() == DataType::Uint64 ? DataType::Float32 : arithmetic_type(x.type());
    if (x.type() != DataType::Bool && x.type() != wide)
      x = map("cast", {x}, [](const Values& v) { return v[0]; }, wide);
    return x.graph->checks.push_back({x.id, low, high, what});
  }
  for (const double element : x.values()) {
    if (!(element >= low.value() && element <= high.value()))
      throw InputError(
          fmt::format("{} is {}, but must be from {} to {}", what, element, low.value(), high.value()));
  }
}

}  // namespace runnel
