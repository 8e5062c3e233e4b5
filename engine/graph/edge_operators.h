#pragma once

#include "engine/graph/edge.h"
#include "engine/tensor/operators.h"

/// The building blocks that several ONNX operators share.
namespace runnel {

/// Each element is `value`.
Edge filled(Graph& graph, const Shape& shape, double value, DataType type = DataType::Float32);
/// `map` with a single operation.
Edge map_op(const std::string& label, ValueOp op, const Edges& operands);

struct NamedEdge {
  std::string name;
  Edge edge;
};
/// As `tabulate`, for operands with names of their own. Each element is the sum of `term` over `summed`.
Edge tabulate_sum(const std::string& label, const Shape& shape, const std::vector<NamedEdge>& operands,
                  const std::vector<Axis>& summed, const std::function<Value(const Indices&)>& term,
                  std::optional<DataType> type = {});

/// Dimension d of the result is dimension `order[d]` of `x`.
Edge transpose(Edge x, const std::vector<size_t>& order);
Edge slice(Edge x, size_t dimension, const Size& start, const Size& count, int64_t step = 1);
/// Broadcasts both ways, as NumPy does.
Edge expand(Edge x, const Shape& shape);
Edge concat(Edges parts, size_t dimension);

Edge cast(Edge x, DataType type);
/// For a value that the model itself names, and so gives its type. A constant is rounded to that type for all
/// later readers. With `is_tested`, so is a 16-bit float that a kernel computes.
Edge settled(Edge x, bool is_tested);

/// An index that may count from the end of a dimension of `size`.
Value wrapped_index(const Value& index, const Size& size);
/// Has the elements of `indices` checked against such a dimension.
void require_indices(Edge indices, const Size& size, const std::string& what);
/// Has it checked that a dimension of `x` is not empty, unless the `result` that is taken from it is empty
/// too.
void require_elements(Edge x, size_t dimension, const Shape& result, const std::string& what);
/// The slices of `x` along `dimension` that `indices` names. `what` names an index in errors.
Edge take(Edge x, Edge indices, size_t dimension, const std::string& what);

Edge matmul(Edge x, Edge w, bool transpose_x = false, bool transpose_w = false,
            std::optional<DataType> type = {});
/// The `dimensions` keep size 1. A mean of integers is rounded toward zero.
Edge reduce(Edge x, const std::set<size_t>& dimensions, operators::Reduction kind);

Edge softmax(Edge x, const std::set<size_t>& dimensions);
/// Both normalise over the dimensions from `first` on, with no scale or shift.
Edge layer_normalized(Edge x, size_t first, float epsilon);
Edge rms_normalized(Edge x, size_t first, float epsilon);

/// `a + b`, which broadcast both ways.
Edge sum_of(Edge a, Edge b);
/// `x + bias`, under a label that task names leave out. The bias must broadcast to the shape of `x`.
Edge add_bias(Edge x, Edge bias);
/// The same for `x * gain`.
Edge apply_gain(Edge x, Edge gain);
/// A vector with one value for each channel, shaped to broadcast against `image`.
Edge per_channel(Edge vector, Edge image);

}  // namespace runnel
