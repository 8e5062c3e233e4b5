#include <algorithm>

#include "engine/graph/partition.h"

namespace runnel {
namespace {

/// The elements of a matrix as a formula of the row and the column, if they have one value up to a diagonal
/// and another beyond it.
std::optional<Value> as_triangle(const std::vector<float>& elements, int64_t columns, const Formula& row,
                                 const Formula& column) {
  const float near = elements.front(), far = elements[static_cast<size_t>(columns - 1)];
  const int64_t diagonal = std::ranges::find(elements, far) - elements.begin() - 1;
  if (near == far || diagonal >= columns) return {};
  for (int64_t at = 0; at < std::ssize(elements); ++at) {
    if (elements[static_cast<size_t>(at)] != (at % columns > at / columns + diagonal ? far : near)) return {};
  }
  return select(Value::index(less(row + diagonal, column)), far, near);
}

}  // namespace

void spell_out_triangles(const Graph& graph, Node& node) {
  Computation& computation = node.computation;
  for (size_t position = node.inputs.size(); position-- > 0;) {
    const Tensor tensor = computation.arguments()[position];
    if (tensor.role != Role::Constant || tensor.shape.size() != 2 ||
        (tensor.type != DataType::Float32 && tensor.type != DataType::Bool))
      continue;
    const auto is_read_by = [&](const Value& value) {
      const std::vector<Access> reads = loads_of(value);
      return std::ranges::count(reads, tensor.name, &Access::tensor) > 0;
    };
    Value& result = computation.stages.front().result;
    if (!is_read_by(result) || std::ranges::any_of(computation.stages, [&](const Stage& stage) {
          return is_read_by(stage.term) || (&stage.result != &result && is_read_by(stage.result));
        }))
      continue;
    const std::vector<float> elements = graph.constant_of(node.inputs[position]).value().floats();
    const Value spelled = map_loads(result, [&](const Access& read) {
      const bool is_plain = read.tensor == tensor.name && read.checked == 0 && !read.mentions(kGathered);
      return (is_plain ? as_triangle(elements, tensor.shape[1], read.indices[0], read.indices[1])
                       : std::nullopt)
          .value_or(Value::load(read));
    });
    if (is_read_by(spelled)) continue;
    result = spelled;
    std::erase_if(computation.tensors, [&](const Tensor& other) { return other.name == tensor.name; });
    node.inputs.erase(node.inputs.begin() + static_cast<ptrdiff_t>(position));
  }
}

}  // namespace runnel
