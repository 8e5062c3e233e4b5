#pragma once

#include "engine/tensor/computation.h"

namespace runnel {

using ValueId = size_t;

/// Gives a constant's elements. Tuning never asks, so weights are read only when a model runs.
using ConstantData = std::function<std::vector<float>()>;

/// A float32 tensor that flows through the graph.
struct GraphValue {
  std::string name;
  Shape shape;
  ConstantData data{};                ///< Set for constants.
  std::optional<ValueId> alias_of{};  ///< Set if this is another value's memory under a new shape.
};

struct Node {
  std::string label;  ///< What it does, such as "conv2d"; fused nodes join theirs.
  Computation computation;
  std::vector<ValueId> inputs;  ///< One for each of the computation's arguments.
  ValueId output;
  std::string detail{};  ///< Its sizes, for the task's name.
  bool prefers_channels_last = false;
};

/// Nodes are in an order in which they can run.
struct Graph {
  std::vector<GraphValue> values;
  std::vector<Node> nodes;
  std::vector<ValueId> inputs;
  std::vector<ValueId> outputs;

  /// Throws `InputError` for a zero or absurd size.
  ValueId add_value(GraphValue value);
  /// Marks the arguments that are constants, and returns the node's new output.
  ValueId add_node(std::string label, Computation computation, std::vector<ValueId> arguments);
  /// `value` under another shape with as many elements. Nothing is copied.
  ValueId reshape(ValueId value, const Shape& shape);

  /// The value that owns the memory.
  ValueId storage_of(ValueId value) const { return values[value].alias_of.value_or(value); }
  bool is_constant(ValueId value) const { return static_cast<bool>(values[storage_of(value)].data); }
};

}  // namespace runnel
