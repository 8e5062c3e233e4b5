#include "engine/graph/edge_operators.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "engine/formula/polynomial.h"
#include "engine/graph/size_folding.h"
#include "engine/tensor/functions.h"

namespace runnel {
namespace {

/// Each element of a concatenation looks at every part, so more parts than this are joined in groups.
constexpr ptrdiff_t kMaxJoinedParts = 4;

Edge concat_directly(const Edges& parts, size_t dimension) {
  if (parts.size() == 1) return parts.front();
  Shape shape = parts.front().shape();
  shape[dimension] = 0;
  for (const Edge& part : parts) shape[dimension] += part.size(dimension);
  const Edge joined = tabulate("concat", shape, parts, [&](const Indices& at) {
    Value element;
    Size start = 0;
    for (size_t p = 0; p < parts.size(); start += parts[p++].size(dimension)) {
      Access read{operand_name(p), at, 1U << dimension};
      read.indices[dimension] = at[dimension] - start;
      element = p == 0 ? Value::load(read)
                       : select(Value::index(less(at[dimension], start)), element, Value::load(read));
    }
    return element;
  });
  if (!joined.is_constant() && joined.sizes().empty())
    joined.graph->nodes.back().joined_dimension = dimension;
  return joined;
}

/// The step, if constant indices are evenly spaced.
std::optional<int64_t> even_step(const std::vector<double>& indices) {
  const double step = indices.size() > 1 ? indices[1] - indices[0] : 1;
  for (size_t at = 1; at < indices.size(); ++at) {
    if (indices[at] - indices[at - 1] != step) return {};
  }
  return static_cast<int64_t>(step);
}

Edge one_way(Edge x, Edge other, ValueOp op) {
  if (broadcast_shapes(x.shape(), other.shape()) != x.shape()) {
    throw InputError(
        fmt::format("shape {} does not broadcast to {}", shape_text(other.shape()), shape_text(x.shape())));
  }
  return map_op("bias", op, {x, other});
}

}  // namespace

Edge filled(Graph& graph, const Shape& shape, double value, DataType type) {
  return expand(add_constant(graph, {}, {value}, type), shape);
}

Edge map_op(const std::string& label, ValueOp op, const Edges& operands) {
  return map(label, operands, [&](const Values& v) { return Value::make(op, v); });
}

Edge tabulate_sum(const std::string& label, const Shape& shape, const std::vector<NamedEdge>& operands,
                  const std::vector<Axis>& summed, const std::function<Value(const Indices&)>& term,
                  std::optional<DataType> type) {
  std::vector<operators::Operand> tensors;
  Edges edges;
  for (const auto& [name, edge] : operands) {
    tensors.push_back({name, edge.shape()});
    edges.push_back(edge);
  }
  return add_node(label, operators::tabulate(shape, tensors, term, summed), edges, type);
}

Edge transpose(Edge x, const std::vector<size_t>& order) {
  Shape shape;
  std::vector<size_t> moved;
  for (const size_t d : order) {
    shape.push_back(x.size(d));
    if (x.size(d).largest() > 1) moved.push_back(d);
  }
  if (std::ranges::is_sorted(moved)) return reshape(x, shape);
  return tabulate("transpose", shape, {x}, [&](const Indices& at) {
    Indices from(at.size());
    for (size_t d = 0; d < at.size(); ++d) from[order[d]] = at[d];
    return load("x", from);
  });
}

Edge slice(Edge x, size_t dimension, const Size& start, const Size& count, int64_t step) {
  if (count == x.size(dimension) && step == 1) return x;
  Shape shape = x.shape();
  shape[dimension] = count;
  return tabulate("slice", shape, {x}, [&](Indices at) {
    at[dimension] = at[dimension] * (count.largest() > 1 ? step : 0) + start;
    return load("x", at);
  });
}

Edge expand(Edge x, const Shape& shape) {
  const Shape whole = broadcast_shapes(x.shape(), shape);
  check_shape_or_empty(whole, "the result");
  if (element_count(whole) == x.elements()) return reshape(x, whole);
  return tabulate("expand", whole, {x}, [&](const Indices&) {
    return load("x", operators::broadcast_indices(x.shape(), operators::axes_for(whole)));
  });
}

Edge concat(Edges parts, size_t dimension) {
  const Edge first = parts.front();
  for (const Edge& part : parts) {
    Shape shape = part.shape();
    if (part.rank() == first.rank() && dimension < shape.size()) shape[dimension] = first.size(dimension);
    if (shape != first.shape()) {
      throw InputError(fmt::format("cannot join shapes {} and {} along axis {}", shape_text(first.shape()),
                                   shape_text(part.shape()), dimension));
    }
  }
  std::erase_if(parts, [&](const Edge& part) { return part.size(dimension) == 0; });
  while (parts.size() > 1) {
    Edges groups;
    for (auto from = parts.begin(); from != parts.end();) {
      const auto to = from + std::min(kMaxJoinedParts, parts.end() - from);
      groups.push_back(concat_directly({from, to}, dimension));
      from = to;
    }
    parts = std::move(groups);
  }
  return parts.empty() ? first : parts.front();
}

Edge cast(Edge x, DataType type) {
  if (type == x.type()) return x;
  return map("cast", {x}, [&](const Values& v) { return Value::cast(type, v[0]); }, type);
}

Edge settled(Edge x, bool is_tested) {
  x.graph->values[x.graph->storage_of(x.id)].unrounded.reset();
  if (!is_tested || !is_half(x.type()) || x.is_constant()) return x;
  return map("cast", {x}, [&](const Values& v) { return Value::cast(x.type(), v[0]); });
}

Value wrapped_index(const Value& index, const Size& size) {
  return select(less(index, 0), floor(index) + Value::index(size), index);
}

void require_indices(Edge indices, const Size& size, const std::string& what) {
  if (indices.type() != DataType::Int64 && indices.type() != DataType::Int32) {
    throw InputError(fmt::format("indices must be int32 or int64, not {}", facts_of(indices.type()).name));
  }
  require_range(indices, 0 - size, size - 1, what);
}

void require_elements(Edge x, size_t dimension, const Shape& result, const std::string& what) {
  if (never_negative(x.size(dimension) - 1)) return;
  const Size takes_nothing(less(element_count(result), 1));
  require_range(add_sizes(*x.graph, {}, {{x.size(dimension) + takes_nothing}}), 1, kMaxElements,
                fmt::format("the length of axis {} in {}", dimension, what));
}

Edge take(Edge x, Edge indices, size_t dimension, const std::string& what) {
  const Shape from = x.shape();
  const Size& size = from[dimension];
  require_indices(indices, size, what);
  const auto position = from.begin() + static_cast<ptrdiff_t>(dimension);
  Shape shape = indices.shape();
  shape.insert(shape.begin(), from.begin(), position);
  shape.insert(shape.end(), position + 1, from.end());
  if (indices.is_constant() && indices.elements() > 0) {
    std::vector<double> picks = indices.values();
    const bool all_fit = RangeCheck{0, 0 - size, size - 1, {}}.holds_for(picks);
    const bool from_the_end = std::ranges::max(picks) < 0;
    for (double& pick : picks) pick += pick < 0 && !from_the_end ? static_cast<double>(size) : 0;
    if (const std::optional<int64_t> step = even_step(picks); step && all_fit) {
      const Size first = static_cast<int64_t>(picks.front()) + (from_the_end ? size : Size(0));
      return reshape(slice(x, dimension, first, std::ssize(picks), *step), shape);
    }
  }
  Shape flat = from;
  flat[dimension] = indices.elements();
  const auto element = [&](const Indices& at) {
    return gather("x", at, dimension, wrapped_index(load("z", {at[dimension]}), size));
  };
  return reshape(tabulate("gather", flat, {x, reshape(indices, {indices.elements()})}, element), shape);
}

Edge matmul(Edge x, Edge w, bool transpose_x, bool transpose_w, std::optional<DataType> type) {
  return add_node(w.is_constant() ? "dense" : "matmul",
                  operators::matmul(x.shape(), w.shape(), transpose_x, transpose_w), {x, w}, type);
}

Edge reduce(Edge x, const std::set<size_t>& dimensions, operators::Reduction kind) {
  using enum operators::Reduction;
  // Each with its result over no elements.
  static const std::map<operators::Reduction, std::pair<const char*, double>> kinds{
      {Sum, {"sum", 0}}, {Mean, {"mean", NAN}}, {Max, {"max", -HUGE_VAL}}, {Min, {"min", HUGE_VAL}}};
  const auto [label, of_nothing] = kinds.at(kind);
  if (x.elements() == 0) {
    Shape shape = x.shape();
    for (const size_t d : dimensions) shape[d] = 1;
    return filled(*x.graph, shape, x.type() == DataType::Bool ? std::max(of_nothing, 0.0) : of_nothing,
                  x.type());
  }
  Computation computation =
      operators::reduce(x.shape(), dimensions, is_integer(x.type()) && kind == Min ? Max : kind);
  Stage& stage = computation.stages.front();
  if (is_integer(x.type()) && kind == Min) {
    stage.term = complement(stage.term);
    stage.result = complement(stage.result);
  }
  const Size terms = element_count(shape_of(stage.reduce_axes));
  if (is_integer(x.type()) && kind == Mean) stage.result = quotient(Value::reduced(), Value::index(terms));
  // Without terms, an extreme is an end of the type that it is calculated in, which may be a wider one.
  if (!is_floating(x.type()) && arithmetic_type(x.type()) != x.type() && !never_negative(terms - 1)) {
    if (kind == Max) stage.result = max(stage.result, Value::whole(facts_of(x.type()).lowest));
    if (kind == Min) stage.result = min(stage.result, Value::whole(facts_of(x.type()).highest));
  }
  return add_node(label, std::move(computation), {x});
}

Edge softmax(Edge x, const std::set<size_t>& dimensions) {
  return add_node("softmax", operators::softmax(x.shape(), dimensions), {x});
}

Edge layer_normalized(Edge x, size_t first, float epsilon) {
  return add_node("layer_norm", operators::layer_norm(x.shape(), first, epsilon), {x});
}

Edge rms_normalized(Edge x, size_t first, float epsilon) {
  return add_node("rms_norm", operators::rms_norm(x.shape(), first, epsilon), {x});
}

Edge sum_of(Edge a, Edge b) { return map_op("add", ValueOp::Add, {a, b}); }

Edge add_bias(Edge x, Edge bias) { return one_way(x, bias, ValueOp::Add); }
Edge apply_gain(Edge x, Edge gain) { return one_way(x, gain, ValueOp::Mul); }

Edge per_channel(Edge vector, Edge image) {
  if (image.rank() < 2) throw InputError("the input has no channel dimension");
  Shape shape(image.rank() - 1, 1);
  shape.front() = image.size(1);
  return reshape(vector, shape);
}

}  // namespace runnel
