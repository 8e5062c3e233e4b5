#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "engine/tensor/computation.h"

/// The type in which each part of an expression is calculated.
///
/// An element is widened to its `arithmetic_type`, and an operation takes the widest type among its operands:
/// int32, int64, uint64, float32. Whole numbers, indices, booleans and comparisons have no type of their own,
/// and take that of the place where they stand. So `x + 1` stays exact for an int64, and `x * 0.5` is a
/// float32. Division, powers and the elementary functions always give floats, and bit operations integers.
/// Only sums, differences, products and quotients stay in float64.
namespace runnel {

/// Gives the type of a load, or of the reduced value.
using LeafTypes = std::function<DataType(const Value&)>;

/// An expression in which every change of type is a `Cast`. A comparison's operands share a type, and so do
/// the operands and the result of any other arithmetic. A condition and a gather's position have their own.
struct TypedValue {
  ValueOp op;
  DataType type;
  Value source;  ///< It has a leaf's number, formula or access.
  std::vector<TypedValue> operands{};
};

/// Nothing if the value has no type of its own.
std::optional<DataType> own_type(const Value& value, const LeafTypes& leaves);

/// `value`, converted to `wanted`.
TypedValue with_types(const Value& value, DataType wanted, const LeafTypes& leaves);

/// For the expressions of a stage. Both arguments must outlive the result.
LeafTypes leaf_types(const std::vector<Tensor>& tensors, const Stage& stage);

/// The type in which a stage reduces its terms, unless they are so many that they need float64.
DataType reduction_type(const std::vector<Tensor>& tensors, const Stage& stage);

/// What reading the target of a stage gives, as an expression: its result, with a cast where storing would
/// change that. The 16-bit floats are for storage alone, so a value that is never stored is not rounded to
/// them.
Value stored_result(const Computation& computation, const Stage& stage);

/// Whether the stage makes a whole number of some float.
bool rounds_to_whole(const Computation& computation, const Stage& stage);

}  // namespace runnel
