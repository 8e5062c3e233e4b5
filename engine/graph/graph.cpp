#include "engine/graph/graph.h"

#include <fmt/core.h>

#include <algorithm>

#include "engine/support/error.h"

namespace runnel {
namespace {

/// The input's shape, then what sets the node apart: the output's shape and any window.
std::string describe_sizes(const Computation& computation) {
  const auto text = [](Shape shape) {
    if (shape.size() > 2 && shape.front() == 1) shape.erase(shape.begin());
    return shape_text(shape);
  };
  const Shape& input = computation.tensors.front().shape;
  const Shape& output = computation.output().shape;
  return input == output ? text(input) : text(input) + "_to_" + text(output);
}

}  // namespace

ValueId Graph::add_value(GraphValue value) {
  check_shape(value.shape, fmt::format("tensor '{}'", value.name));
  values.push_back(std::move(value));
  return values.size() - 1;
}

ValueId Graph::add_node(std::string label, Computation computation, std::vector<ValueId> arguments) {
  const std::vector<Tensor> tensors = computation.arguments();
  ensure(tensors.size() == arguments.size(), "a node needs one value for each argument");
  for (size_t a = 0; a < tensors.size(); ++a) {
    const Shape& shape = values[arguments[a]].shape;
    if (shape != tensors[a].shape) {
      throw InputError(fmt::format("'{}' has shape {}, where {} is needed", values[arguments[a]].name,
                                   shape_text(shape), shape_text(tensors[a].shape)));
    }
    if (is_constant(arguments[a])) computation.tensor(tensors[a].name).role = Role::Constant;
  }
  const ValueId output = add_value({label, computation.output().shape});
  std::string detail = describe_sizes(computation);
  nodes.push_back(
      {std::move(label), std::move(computation), std::move(arguments), output, std::move(detail)});
  return output;
}

ValueId Graph::reshape(ValueId value, const Shape& shape) {
  if (shape == values[value].shape) return value;
  check_shape(shape, "the new shape");
  if (element_count(shape) != element_count(values[value].shape)) {
    throw InputError(
        fmt::format("cannot reshape {} to {}", shape_text(values[value].shape), shape_text(shape)));
  }
  return add_value({values[value].name, shape, {}, storage_of(value)});
}

}  // namespace runnel
