#include <fmt/format.h>

#include <algorithm>
#include <limits>

#include "engine/graph/onnx/converters.h"
#include "engine/graph/onnx/tensors.h"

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

Edge calculate(NodeReader& node, const std::string& label, const Edges& pair,
               const std::function<Value(X, X)>& function) {
  for (const Edge& operand : pair) {
    if (operand.is_constant()) exact(node, operand);
  }
  return exact(node, map(label, pair, [&](const Values& v) { return function(v[0], v[1]); }));
}

Converter arithmetic(const std::string& label, ValueOp op) {
  return [=](NodeReader& node) {
    const Edges pair = operand_pair(node);
    const bool rounds = op == ValueOp::Div && !is_floating(pair[0].type());
    return Edges{calculate(node, label,
                           op == ValueOp::Mul || op == ValueOp::Div ? with_plain_factors(pair) : pair,
                           [&](X a, X b) { return rounds ? truncated(a / b) : Value::make(op, {a, b}); })};
  };
}

/// For a function that only compares its operands, or picks one of them. Those may then hold huge integers,
/// as long as none of these is picked.
Edge compare_or_pick(NodeReader& node, const std::string& label, Edges operands, DataType type,
                     const std::function<Value(const Values&)>& function) {
  bool may_pick_huge = false;
  if (!std::ranges::all_of(operands, &Edge::is_constant)) {
    for (Edge& operand : operands)
      may_pick_huge |= std::exchange(operand, as_comparable(operand)).id != operand.id;
  }
  const Edge result = map(label, operands, function, type);
  return may_pick_huge && type != DataType::Bool ? exact(node, result) : result;
}

Converter predicate(const std::string& label, Value (*function)(X, X)) {
  return [=](NodeReader& node) {
    return Edges{compare_or_pick(node, label, operand_pair(node), DataType::Bool,
                                 [&](const Values& v) { return function(v[0], v[1]); })};
  };
}

Converter variadic(const std::string& label, Value (*function)(X, X)) {
  return [=](NodeReader& node) {
    const Edges operands = node.inputs();
    Edge result = operands.front();
    for (const Edge& operand : std::span(operands).subspan(1)) {
      const auto combine = [&](const Values& v) { return function(v[0], v[1]); };
      result = label == "add" ? exact(node, map(label, {result, operand}, combine))
                              : compare_or_pick(node, label, {result, operand}, result.type(), combine);
    }
    return Edges{result};
  };
}

Edges power(NodeReader& node) {
  const Edges pair = with_plain_factors(operand_pair(node, false));
  const double known = pair[1].is_constant() && pair[1].elements() == 1 ? pair[1].values().front() : 0;
  const auto function = [&](X x, X exponent) {
    if (known == 2 || known == 3) return known == 2 ? x * x : x * x * x;
    if (known == 0.5 || known == -0.5) return known > 0 ? sqrt(x) : Value(1) / sqrt(x);
    return Value::make(ValueOp::Pow, {x, exponent});
  };
  return {calculate(node, "pow", pair, [&](X a, X b) {
    return is_floating(pair[0].type()) ? function(a, b) : truncated(function(a, b));
  })};
}

Edges modulo(NodeReader& node) {
  const bool sign_of_dividend = node.flag("fmod");
  const bool may_underflow = is_floating(node.input(0).type());
  return {calculate(node, "mod", operand_pair(node), [&](X a, X b) {
    const Value rest = Value::make(ValueOp::Mod, {a, b});
    const Value signs_differ = less(rest * (may_underflow ? select(less(b, 0), -1, 1) : b), 0);
    return sign_of_dividend ? rest : select(signs_differ, rest + b, rest);
  })};
}

Edges clip(NodeReader& node) {
  constexpr float kLargest = std::numeric_limits<float>::max();
  const Edge x = node.input(0);
  const auto bound = [&](int position, const char* attribute, float fallback) {
    if (node.has_input(position)) return reshape(node.input_like(position, x), {});
    return add_constant(node.graph(), {}, {node.real(attribute, fallback)});
  };
  return {compare_or_pick(node, "clip", {x, bound(1, "min", -kLargest), bound(2, "max", kLargest)}, x.type(),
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
  return {compare_or_pick(node, "where", {node.input(0), yes, node.input_like(2, yes)}, yes.type(),
                          [](const Values& v) { return select(v[0], v[1], v[2]); })};
}

Edges cast(NodeReader& node, DataType type) {
  // Both concern 8-bit floats only.
  node.has("saturate");
  node.has("round_mode");
  const Edge x = node.input(0);
  if (type == x.type()) return {x};
  if (type == DataType::Bool) {
    return {map("cast", {x}, [](const Values& v) { return select(v[0], 1, 0); }, type)};
  }
  if (!runs_in_kernels(type) && (type != DataType::Float64 || !x.is_constant())) {
    throw InputError(fmt::format("a cast to {} is not supported", facts_of(type).name));
  }
  if (is_floating(type)) {
    return {x.is_constant() ? map(
                                  "cast", {x}, [](const Values& v) { return v[0]; }, type)
                            : reshape(x, x.shape(), type)};
  }
  if (is_floating(x.type())) {
    return {exact(node, map("cast", {x}, [](const Values& v) { return truncated(v[0]); }, type))};
  }
  const bool widens = facts_of(type).lowest <= facts_of(x.type()).lowest &&
                      facts_of(type).highest >= facts_of(x.type()).highest;
  return {widens ? reshape(x, x.shape(), type) : exact(node, reshape(x, x.shape(), type))};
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
      {"Cast", [](NodeReader& node) { return cast(node, type_of(node.integer("to", 0), "the result")); }},
      {"CastLike", [](NodeReader& node) { return cast(node, node.input(1).type()); }},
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
