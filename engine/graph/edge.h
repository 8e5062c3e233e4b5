#pragma once

#include "engine/graph/graph.h"

/// Building a graph. A node whose operands are all constant is folded into a constant, and one whose result
/// has no elements is left out. Folding rounds to a 16-bit float no sooner than `settled` asks for it.
/// Everything that does not fit is an `InputError`.
namespace runnel {

/// A value of a graph that is under construction.
struct Edge {
  Graph* graph;
  ValueId id;

  Shape shape() const { return graph->values[id].shape; }
  size_t rank() const { return graph->values[id].shape.size(); }
  Size size(size_t dimension) const { return graph->values[id].shape.at(dimension); }
  Size elements() const { return element_count(graph->values[id].shape); }
  DataType type() const { return graph->values[id].type; }
  bool is_constant() const { return graph->is_constant(id); }
  /// See `GraphValue::sizes`.
  const std::vector<Fraction>& sizes() const { return graph->values[graph->storage_of(id)].sizes; }
  /// The elements of a constant.
  std::vector<double> values() const { return graph->constant_of(id).value().doubles(); }
};

using Edges = std::vector<Edge>;
using Indices = std::vector<Formula>;
using Values = std::vector<Value>;

Edge add_constant(Graph& graph, const Shape& shape, const std::vector<double>& values,
                  DataType type = DataType::Float32);

/// One operand for each of the computation's arguments. Constants of rank 0 become part of the expression.
/// The result has the first operand's type, unless another is given.
Edge add_node(const std::string& label, Computation computation, const Edges& operands,
              std::optional<DataType> type = {});

/// `function` of the operands' elements, with NumPy broadcasting.
Edge map(const std::string& label, const Edges& operands, const std::function<Value(const Values&)>& function,
         std::optional<DataType> type = {});

/// What expressions call the operand at `position`: x, z, z2, z3 and so on.
std::string operand_name(size_t position);
/// The tensor whose element at each index is `element`, in terms of the operands' names.
Edge tabulate(const std::string& label, const Shape& shape, const Edges& operands,
              const std::function<Value(const Indices&)>& element, std::optional<DataType> type = {});

/// The same, where each element reduces `term` over `count` steps.
Edge tabulate_reduced(const std::string& label, const Shape& shape, const Edges& operands, Reducer reducer,
                      const Size& count,
                      const std::function<Value(const Indices&, const Formula& step)>& term,
                      std::optional<DataType> type = {});

/// `add_node` that leaves a node of constants unfolded, so that they stay as narrow as they are. Fusion moves
/// it into its readers.
Edge add_unfolded_node(const std::string& label, Computation computation, const Edges& operands,
                       DataType type);

/// The same memory under another shape with as many elements.
Edge reshape(Edge x, const Shape& shape);

/// Checks a constant at once, and any other value after each run.
void require_range(Edge x, const Formula& low, const Formula& high, const std::string& what);

}  // namespace runnel
