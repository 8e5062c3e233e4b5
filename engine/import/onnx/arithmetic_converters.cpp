#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <limits>

#include "engine/import/onnx/converters.h"
#include "engine/import/onnx/tensors.h"
#include "engine/tensor/functions.h"

namespace runnel::onnx_import {
namespace {

using X = const Value&;

Converter unary(const std::string& label, Value (*function)(X), std::optional<DataType> type = {}) {
  return [=](NodeReader& node) {
    return Edges{map(label, {node.input(0)}, [&](const Values& v) { return function(v[0]); }, type)};
  };
}

/// Before opset 7, `axis` says where the second operand lies along the first.
Edges operand_pair(NodeReader& node, bool same_type = true) {
  const Edge x = node.input(0);
  const Edge z = same_type ? node.input_like(1, x) : node.input(1);
  if (node.opset() >= 7) return {x, z};
  node.has("broadcast");
  if (!node.has("axis") || z.elements() == 1) return {x, z};
  Shape shape = z.shape();
  const size_t covered = resolve_axis(node.integer("axis", 0), x.rank()) + z.rank();
  if (covered > x.rank()) throw InputError("the second operand does not fit the first from that axis on");
  shape.insert(shape.end(), x.rank() - covered, 1);
  return {x, reshape(z, shape)};
}

/// A factor with one element becomes a number in the expression. A summand does not: it may be a trained
/// bias.
Edges with_plain_factors(Edges pair) {
  for (size_t side = 0; side < 2; ++side) {
    if (pair[side].is_constant() && pair[side].elements() == 1 &&
        pair[side].rank() <= pair[1 - side].rank()) {
      pair[side] = reshape(pair[side], {});
    }
  }
  return pair;
}

Edge calculate(const std::string& label, const Edges& pair, const std::function<Value(X, X)>& function,
               std::optional<DataType> type = {}) {
  return map(label, pair, [&](const Values& v) { return function(v[0], v[1]); }, type);
}

/// ONNX leaves an integer's division by 0 undefined, so that is an error.
void require_divisor(NodeReader& node, Edge divisor) {
  if (is_floating(divisor.type())) return;
  node.require_if_used(
      map(
          "equal", {divisor}, [](const Values& v) { return equal(v[0], 0); }, DataType::Bool),
      0, 0, "the count of divisions by 0 in an element");
}

Converter arithmetic(const std::string& label, ValueOp op) {
  return [=](NodeReader& node) {
    const Edges pair = operand_pair(node);
    if (op == ValueOp::Div) require_divisor(node, pair[1]);
    const ValueOp applied = op == ValueOp::Div && !is_floating(pair[0].type()) ? ValueOp::Quotient : op;
    return Edges{calculate(label, op == ValueOp::Mul || op == ValueOp::Div ? with_plain_factors(pair) : pair,
                           [&](X a, X b) { return Value::make(applied, {a, b}); })};
  };
}

Converter predicate(const std::string& label, Value (*function)(X, X)) {
  return
      [=](NodeReader& node) { return Edges{calculate(label, operand_pair(node), function, DataType::Bool)}; };
}

Converter variadic(const std::string& label, Value (*function)(X, X)) {
  return [=](NodeReader& node) {
    const Edges operands = node.inputs();
    Edge result = operands.front();
    for (const Edge& operand : std::span(operands).subspan(1))
      result = calculate(label, {result, operand}, function);
    return Edges{result};
  };
}

Edge integers(NodeReader& node) {
  if (!is_integer(node.input(0).type())) throw InputError("it needs integers");
  return node.input(0);
}

Converter bitwise(ValueOp op) {
  return [=](NodeReader& node) {
    const Edge x = integers(node);
    return Edges{calculate(std::string(op_name(op)), {x, node.input_like(1, x)},
                           [&](X a, X b) { return Value::make(op, {a, b}); })};
  };
}

Edges bit_shift(NodeReader& node) {
  return bitwise(node.choice("direction", {"LEFT", "RIGHT"}) == "LEFT" ? ValueOp::ShiftLeft
                                                                       : ValueOp::ShiftRight)(node);
}

/// The integer of `type` whose product with `odd` wraps around to 1. Each of Newton's steps doubles the right
/// bits.
Value wrapping_inverse(uint64_t odd, DataType type) {
  uint64_t inverse = odd;
  while (inverse * odd != 1) inverse *= 2 - inverse * odd;
  return Value::whole(wrapped_in(type, inverse));
}

/// `(1 + u) ^ count` as `type` wraps it, for a multiple `u` of 256. The binomial series then ends after eight
/// terms. Each divides by its number: by the twos in that, which `u` has to spare, and by an inverse of the
/// rest.
Value binomial_power(X u, X count, DataType type) {
  Value series = 1;
  for (uint64_t term = 7; term > 0; --term) {
    const int twos = std::countr_zero(term);
    const Value share = shift_right(u, static_cast<float>(twos)) * wrapping_inverse(term >> twos, type);
    series = series * share * (count - static_cast<float>(term - 1)) + 1;
  }
  return series;
}

// By squaring, for the exponent's six low bits. The 64th power of an even number wraps around to 0, and that
// of an odd one is 1 more than a multiple of 256. Only 1, 0 and -1 have a whole power for a negative
// exponent, which depends on its last bit, and the others round to 0.
Edge integer_power(Edge base, Edge exponent) {
  constexpr int kBits = 6;
  constexpr float kLowBits = (1 << kBits) - 1;
  const Edge steps = map("pow", {exponent}, [&](const Values& v) {
    return select(less(v[0], 0), bit_and(v[0], 1) + 2, bit_and(v[0], kLowBits));
  });
  Edge result =
      calculate("pow", {base, exponent}, [](X a, X b) { return Value(1) - less(b, 0) * less(1, abs(a)); });
  for (int bit = 0; bit < kBits; ++bit) {
    result = map("pow", {result, base, steps}, [&](const Values& v) {
      return v[0] * select(bit_and(v[2], static_cast<float>(1 << bit)), v[1], 1);
    });
    base = map("pow", {base}, [](const Values& v) { return v[0] * v[0]; });
  }
  if (exponent.is_constant() && RangeCheck{exponent.id, INT64_MIN, kLowBits, {}}.holds_for(exponent.values()))
    return result;
  const DataType type = arithmetic_type(base.type());
  return map("pow", {result, base, exponent}, [&](const Values& v) {
    const Value rest = binomial_power(v[1] - 1, Value::cast(type, shift_right(v[2], kBits)), type);
    return v[0] * select(less(kLowBits, v[2]), select(v[1], rest, 0), 1);
  });
}

Edges power(NodeReader& node) {
  const Edges pair = with_plain_factors(operand_pair(node, false));
  const double known = pair[1].is_constant() && pair[1].elements() == 1 ? pair[1].values().front() : 0;
  if (known == 2 || known == 3)
    return {calculate("pow", pair, [&](X x, X) { return known == 2 ? x * x : x * x * x; })};
  const DataType type = pair[0].type();
  if (is_integer(type) && is_integer(pair[1].type())) return {integer_power(pair[0], pair[1])};
  const auto function = [&](X x, X exponent) {
    if (known == 0.5 || known == -0.5) return known > 0 ? sqrt(x) : Value(1) / sqrt(x);
    return Value::make(ValueOp::Pow, {x, exponent});
  };
  const Edge result = calculate("pow", pair, function, is_floating(type) ? type : DataType::Float32);
  if (!is_floating(type)) node.require_if_used(result, -kMaxWholeFloat, kMaxWholeFloat, "a power");
  return {cast(result, type)};
}

Edges modulo(NodeReader& node) {
  const bool sign_of_dividend = node.flag("fmod");
  const Edges pair = operand_pair(node);
  require_divisor(node, pair[1]);
  return {calculate("mod", pair, [&](X a, X b) {
    const Value rest = Value::make(ValueOp::Mod, {a, b});
    return sign_of_dividend ? rest : select(less(rest * select(less(b, 0), -1, 1), 0), rest + b, rest);
  })};
}

Edges clip(NodeReader& node) {
  constexpr float kLargest = std::numeric_limits<float>::max();
  const Edge x = node.input(0);
  const auto bound = [&](int position, const char* attribute, float fallback) {
    if (node.has_input(position)) return reshape(node.input_like(position, x), {});
    return add_constant(node.graph(), {}, {node.real(attribute, fallback)});
  };
  return {map("clip", {x, bound(1, "min", -kLargest), bound(2, "max", kLargest)},
              [](const Values& v) { return min(max(v[0], v[1]), v[2]); })};
}

Edges prelu(NodeReader& node) {
  const Edge x = node.floats(0);
  Edge slope = node.floats(1);
  if (node.opset() < 7 && slope.rank() == 1 && slope.elements() > 1) slope = per_channel(slope, x);
  return {map("prelu", {x, slope}, [](const Values& v) { return select(less(v[0], 0), v[0] * v[1], v[0]); })};
}

Edges where(NodeReader& node) {
  if (node.input(0).type() != DataType::Bool) throw InputError("its condition must be bool");
  const Edge yes = node.input(1);
  return {map(
      "where", {node.input(0), yes, node.input_like(2, yes)},
      [](const Values& v) { return select(v[0], v[1], v[2]); }, yes.type())};
}

Edges convert_cast(NodeReader& node, DataType type) {
  // Both concern 8-bit floats only.
  node.has("saturate");
  node.has("round_mode");
  const Edge x = node.input(0);
  if (type != x.type() && (is_nibble(type) || (type == DataType::Float64 && !x.is_constant()))) {
    throw InputError(fmt::format("a cast to {} is not supported", facts_of(type).name));
  }
  // ONNX leaves the integer of a float that is out of range undefined.
  if (is_floating(x.type()) && is_integer(type)) {
    const Edge whole = map(
        "cast", {x},
        [](const Values& v) { return select(less(v[0], 0), Value(0) - floor(abs(v[0])), floor(v[0])); },
        x.type() == DataType::Float64 ? x.type() : DataType::Float32);
    node.require_if_used(whole, facts_of(type).lowest,
                         std::floor(std::nextafter(facts_of(type).highest + 1, 0)), "an integer");
    return {cast(whole, type)};
  }
  return {cast(x, type)};
}

Edges dropout(NodeReader& node) {
  for (const char* attribute : {"seed", "ratio", "is_test"}) node.has(attribute);
  const bool has_ratio = node.has_input(1);
  if (node.has_input(2) && node.known_scalar(2) != 0 && (!has_ratio || node.known_scalar(1) != 0)) {
    throw InputError("dropping at random, as in training, is not supported");
  }
  const Edge x = node.input(0);
  return {x, expand(add_constant(node.graph(), {}, {1}, node.opset() < 10 ? x.type() : DataType::Bool),
                    x.shape())};
}

Edges mean_of_inputs(NodeReader& node) {
  node.floats(0);
  const auto count = static_cast<float>(node.inputs().size());
  const Edge sum = variadic("add", [](X a, X b) { return a + b; })(node).front();
  return {map("div", {sum}, [&](const Values& v) { return v[0] / count; })};
}

}  // namespace

ConverterTable arithmetic_converters() {
  return {
      {"Abs", unary("abs", [](X x) { return abs(x); })},
      {"Add", arithmetic("add", ValueOp::Add)},
      {"And", predicate("and", [](X a, X b) { return a * b; })},
      {"BitShift", bit_shift},
      {"BitwiseAnd", bitwise(ValueOp::BitAnd)},
      {"BitwiseNot",
       [](NodeReader& node) {
         return Edges{map("not", {integers(node)}, [](const Values& v) { return complement(v[0]); })};
       }},
      {"BitwiseOr", bitwise(ValueOp::BitOr)},
      {"BitwiseXor", bitwise(ValueOp::BitXor)},
      {"Cast",
       [](NodeReader& node) { return convert_cast(node, type_of(node.integer("to", 0), "the result")); }},
      {"CastLike", [](NodeReader& node) { return convert_cast(node, node.input(1).type()); }},
      {"Ceil", unary("ceil", [](X x) { return floor(x * -1) * -1; })},
      {"Clip", clip},
      {"Div", arithmetic("div", ValueOp::Div)},
      {"Dropout", dropout},
      {"Equal", predicate("equal", [](X a, X b) { return equal(a, b); })},
      {"Greater", predicate("greater", [](X a, X b) { return less(b, a); })},
      {"GreaterOrEqual", predicate("greater", [](X a, X b) { return less(b, a) + equal(a, b); })},
      {"IsNaN", unary(
                    "isnan", [](X x) { return Value(1) - equal(x, x); }, DataType::Bool)},
      {"Less", predicate("less", [](X a, X b) { return less(a, b); })},
      {"LessOrEqual", predicate("less", [](X a, X b) { return less(a, b) + equal(a, b); })},
      {"Max", variadic("max", [](X a, X b) { return select(equal(b, b), max(a, b), b); })},
      {"Mean", mean_of_inputs},
      {"Min", variadic("min", [](X a, X b) { return select(equal(b, b), min(a, b), b); })},
      {"Mod", modulo},
      {"Mul", arithmetic("mul", ValueOp::Mul)},
      {"Neg", unary("neg", [](X x) { return x * -1; })},
      {"Not", unary("not", [](X x) { return Value(1) - x; })},
      {"Or", predicate("or", [](X a, X b) { return max(a, b); })},
      {"Pow", power},
      {"PRelu", prelu},
      {"Relu", unary("relu", [](X x) { return max(x, 0); })},
      {"Sign", unary("sign", [](X x) { return select(equal(x, x), less(0, x) - less(x, 0), x); })},
      {"Sub", arithmetic("sub", ValueOp::Sub)},
      {"Sum", variadic("add", [](X a, X b) { return a + b; })},
      {"Where", where},
      {"Xor", predicate("xor", [](X a, X b) { return abs(a - b); })},
  };
}

}  // namespace runnel::onnx_import
