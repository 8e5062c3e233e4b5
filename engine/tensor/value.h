#pragma once

#include <optional>

#include "engine/formula/formula.h"
#include "engine/tensor/data_type.h"

namespace runnel {

/// One element of a tensor or buffer.
struct Access {
  std::string tensor;
  std::vector<Formula> indices;
  /// Bit d is set if index d may fall outside its dimension. The element then reads as `fill`.
  uint32_t checked = 0;
  float fill = 0;

  bool is_checked(size_t dimension) const { return ((checked >> dimension) & 1U) != 0; }
  bool mentions(const std::string& symbol) const;
  bool operator==(const Access& other) const;
};

/// The most dimensions in an access; `Access::checked` has a bit for each.
constexpr size_t kMaxRank = 32;

/// `Max` and `Min` return their first operand if either is NaN. `Less` and `Equal` give 0 or 1, and
/// `Select` is (condition, if not 0, if 0). `Mod` and `Pow` are C's fmod and pow. See `gather` for `Gather`.
/// `Round` takes a half to the even neighbour. `Quotient` divides integers toward zero; it and `Mod` give 0
/// for an integer divisor of 0. A shift by the width of its type or more leaves only the sign.
enum class ValueOp : uint8_t {
  Constant,
  Index,
  Load,
  Reduced,
  Add,
  Sub,
  Mul,
  Div,
  Max,
  Min,
  Less,
  Equal,
  Mod,
  Pow,
  Gather,
  Select,
  Abs,
  Floor,
  Sqrt,
  Exp,
  Log,
  Sin,
  Cos,
  Tanh,
  Erf,
  Erfc,
  Expm1,
  Log1p,
  Cast,
  Round,
  Quotient,
  BitAnd,
  BitOr,
  BitXor,
  ShiftLeft,
  ShiftRight
};

size_t arity_of(ValueOp op);
/// The operation with operands that expressions write, and logs store, under that name.
std::optional<ValueOp> op_named(std::string_view name);
/// Each name that `op_named` knows.
std::vector<std::string_view> op_names();
inline bool is_basic_arithmetic(ValueOp op) {
  return op == ValueOp::Add || op == ValueOp::Sub || op == ValueOp::Mul || op == ValueOp::Div;
}

/// An immutable expression over tensor elements. typing.h says in which type each part is calculated.
class Value {
 public:
  Value(float constant = 0);
  /// Any value of a 64-bit integer. One that no float holds is a sum, which integer arithmetic adds up
  /// exactly.
  static Value whole(long double number);
  /// An integer formula over the axes.
  static Value index(const Formula& formula);
  static Value load(Access access);
  /// In a stage's result: the value that its reduction gave.
  static Value reduced();
  static Value make(ValueOp op, std::vector<Value> operands);
  /// See `converted` for what it gives.
  static Value cast(DataType type, const Value& operand);
  /// The same operation on others.
  Value with_operands(std::vector<Value> operands) const;

  ValueOp op() const;
  float constant() const;
  DataType cast_type() const;
  const Formula& formula() const;
  const Access& access() const;
  std::span<const Value> operands() const;
  const Value& operator[](size_t operand) const { return operands()[operand]; }

 private:
  struct Node;
  explicit Value(Node node);
  std::shared_ptr<const Node> node_;
};

inline Value operator+(const Value& a, const Value& b) { return Value::make(ValueOp::Add, {a, b}); }
inline Value operator-(const Value& a, const Value& b) { return Value::make(ValueOp::Sub, {a, b}); }
inline Value operator*(const Value& a, const Value& b) { return Value::make(ValueOp::Mul, {a, b}); }
inline Value operator/(const Value& a, const Value& b) { return Value::make(ValueOp::Div, {a, b}); }
inline Value max(const Value& a, const Value& b) { return Value::make(ValueOp::Max, {a, b}); }
inline Value min(const Value& a, const Value& b) { return Value::make(ValueOp::Min, {a, b}); }
inline Value less(const Value& a, const Value& b) { return Value::make(ValueOp::Less, {a, b}); }
inline Value equal(const Value& a, const Value& b) { return Value::make(ValueOp::Equal, {a, b}); }
inline Value select(const Value& condition, const Value& yes, const Value& no) {
  return Value::make(ValueOp::Select, {condition, yes, no});
}
inline Value abs(const Value& a) { return Value::make(ValueOp::Abs, {a}); }
inline Value floor(const Value& a) { return Value::make(ValueOp::Floor, {a}); }
inline Value rounded(const Value& a) { return Value::make(ValueOp::Round, {a}); }
inline Value quotient(const Value& a, const Value& b) { return Value::make(ValueOp::Quotient, {a, b}); }
inline Value bit_and(const Value& a, const Value& b) { return Value::make(ValueOp::BitAnd, {a, b}); }
inline Value shift_right(const Value& a, const Value& b) { return Value::make(ValueOp::ShiftRight, {a, b}); }
inline Value to_float(const Value& a) { return Value::cast(DataType::Float32, a); }
inline Value log(const Value& a) { return Value::make(ValueOp::Log, {a}); }
inline Value tanh(const Value& a) { return Value::make(ValueOp::Tanh, {a}); }
inline Value erf(const Value& a) { return Value::make(ValueOp::Erf, {a}); }
inline Value exp(const Value& a) { return Value::make(ValueOp::Exp, {a}); }
inline Value sqrt(const Value& a) { return Value::make(ValueOp::Sqrt, {a}); }

Value load(std::string tensor, std::vector<Formula> indices);
/// Reads `fill` wherever an index falls outside the tensor.
Value load_or(float fill, std::string tensor, std::vector<Formula> indices);

/// The index that a gather fills in at run time.
constexpr const char* kGathered = "gathered_at";
/// The element whose index in `dimension` is `position`, rounded down; NaN or 0 if there is none. It is a
/// `Gather` of a load, which has `kGathered` in that place, and of `position`.
Value gather(std::string tensor, std::vector<Formula> indices, size_t dimension, const Value& position);

/// Rebuilds `value` with each leaf replaced by what `replace` returns for it.
Value map_leaves(const Value& value, const std::function<Value(const Value&)>& replace);
Value map_loads(const Value& value, const std::function<Value(const Access&)>& replace);
/// `value` with `reduced` in the place of `Value::reduced()`.
Value with_reduced(const Value& value, const Value& reduced);
/// Rewrites every formula in `value`: the indices of its loads, and its index values.
Value map_formulas(const Value& value, const std::function<Formula(const Formula&)>& rewrite);

/// Calls `visit` on each node, operands first.
void for_each_node(const Value& value, const std::function<void(const Value&)>& visit);
size_t node_count(const Value& value);
/// The distinct loads, from left to right.
std::vector<Access> loads_of(const Value& value);

/// The name of an operator, as printed and as stored.
std::string_view op_name(ValueOp op);
std::string to_string(const Access& access);
std::string to_string(const Value& value);

}  // namespace runnel
