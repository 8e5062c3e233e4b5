#include "engine/tensor/typing.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "engine/support/error.h"

namespace runnel {
namespace {

using enum DataType;

std::optional<DataType> widest_among(std::span<const Value> values, bool keeps_doubles,
                                     const LeafTypes& leaves) {
  static constexpr std::array kNarrowestFirst{Int32, Int64, Uint64, Float32, Float64};
  const auto rank = [](DataType type) { return std::ranges::find(kNarrowestFirst, type); };
  std::optional<DataType> widest;
  for (const Value& value : values) {
    const std::optional<DataType> own = own_type(value, leaves);
    if (own && (!widest || rank(arithmetic_type(*own)) > rank(*widest))) widest = arithmetic_type(*own);
  }
  return widest == Float64 && !keeps_doubles ? Float32 : widest;
}

std::optional<DataType> unless_bool(DataType type) {
  return type == Bool ? std::nullopt : std::optional(type);
}

TypedValue converted_to(DataType wanted, TypedValue value) {
  if (value.type == wanted) return value;
  TypedValue cast{ValueOp::Cast, wanted, {}};
  cast.operands.push_back(std::move(value));
  return cast;
}

/// In its own type, or else in the one that suits `place`.
TypedValue typed_in(const Value& value, DataType place, const LeafTypes& leaves) {
  if (value.op() == ValueOp::Cast) return with_types(value[0], value.cast_type(), leaves);
  if (value.op() == ValueOp::Load) return {value.op(), leaves(value), value};
  const DataType type =
      own_type(value, leaves).value_or(is_integer(place) ? arithmetic_type(place) : Float32);
  TypedValue typed{value.op(), type, value};
  for (const Value& operand : value.operands()) {
    const bool is_first = typed.operands.empty();
    DataType wanted = type;
    if (value.op() == ValueOp::Less || value.op() == ValueOp::Equal) {
      wanted = widest_among(value.operands(), false, leaves).value_or(Float32);
    } else if (value.op() == ValueOp::Select && is_first) {
      wanted = widest_among({&operand, 1}, false, leaves).value_or(Float32);
    } else if (value.op() == ValueOp::Gather) {
      const bool is_whole = is_integer(own_type(operand, leaves).value_or(Float32));
      wanted = is_first ? typed.type = leaves(operand) : is_whole ? Int64 : Float32;
    }
    typed.operands.push_back(with_types(operand, wanted, leaves));
  }
  return typed;
}

}  // namespace

std::optional<DataType> own_type(const Value& value, const LeafTypes& leaves) {
  using enum ValueOp;
  const std::span<const Value> operands = value.operands();
  switch (value.op()) {
    case Constant:
      return value.constant() == std::floor(value.constant()) ? std::nullopt : std::optional(Float32);
    case Index:
    case Less:
    case Equal: return {};
    case Load:
    case Reduced: return unless_bool(leaves(value));
    case Cast: return unless_bool(value.cast_type());
    case Gather: return own_type(value[0], leaves);
    case Select: return widest_among(operands.subspan(1), false, leaves);
    case Add:
    case Sub:
    case Mul:
    case Max:
    case Min:
    case Mod:
    case Abs:
    case Floor:
    case Round: return widest_among(operands, is_basic_arithmetic(value.op()), leaves);
    case Div: return widest_among(operands, true, leaves) == Float64 ? Float64 : Float32;
    case Quotient:
    case BitAnd:
    case BitOr:
    case BitXor:
    case ShiftLeft:
    case ShiftRight: {
      const DataType widest = widest_among(operands, false, leaves).value_or(Int64);
      return is_floating(widest) ? Int64 : widest;
    }
    default: return Float32;
  }
}

TypedValue with_types(const Value& value, DataType wanted, const LeafTypes& leaves) {
  return converted_to(wanted, typed_in(value, wanted, leaves));
}

LeafTypes leaf_types(const std::vector<Tensor>& tensors, const Stage& stage) {
  return [&](const Value& leaf) {
    if (leaf.op() == ValueOp::Reduced) return reduction_type(tensors, stage);
    const auto tensor = std::ranges::find(tensors, leaf.access().tensor, &Tensor::name);
    ensure(tensor != tensors.end(), "a load names no tensor");
    return tensor->type;
  };
}

DataType reduction_type(const std::vector<Tensor>& tensors, const Stage& stage) {
  return arithmetic_type(own_type(stage.term, leaf_types(tensors, stage)).value_or(Float32));
}

bool rounds_to_whole(const Computation& computation, const Stage& stage) {
  bool rounds = false;
  for_each_node(stage.term + stored_result(computation, stage), [&](const Value& node) {
    const bool truncates =
        node.op() == ValueOp::Cast && is_integer(node.cast_type()) &&
        is_floating(own_type(node[0], leaf_types(computation.tensors, stage)).value_or(Bool));
    rounds |= truncates || node.op() == ValueOp::Round;
  });
  return rounds;
}

Value stored_result(const Computation& computation, const Stage& stage) {
  const DataType stored = computation.tensor(stage.target.tensor).type;
  const std::optional<DataType> own = own_type(stage.result, leaf_types(computation.tensors, stage));
  const bool is_kept =
      is_floating(stored) ? is_floating(own.value_or(Float32)) : own.value_or(Bool) == stored;
  return is_kept ? stage.result : Value::cast(stored, stage.result);
}

}  // namespace runnel
