#include <fmt/format.h>

#include <algorithm>
#include <limits>
#include <numbers>

#include "engine/graph/onnx/converters.h"
#include "engine/graph/onnx/tensors.h"

namespace runnel::onnx_import {
namespace {

using X = const Value&;

/// A function of floats, which may read the node's attributes.
Converter activation(const std::string& label, Value (*function)(NodeReader&, X)) {
  return [=](NodeReader& node) {
    function(node, 0);  // An empty input must not leave the attributes unread.
    return Edges{map(label, {node.floats(0)}, [&](const Values& v) { return function(node, v[0]); })};
  };
}

Converter function_of_floats(ValueOp op) {
  return [=](NodeReader& node) {
    return Edges{
        map(std::string(op_name(op)), {node.floats(0)}, [&](const Values& v) { return Value::make(op, v); })};
  };
}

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

Value gelu(NodeReader& node, X x) {
  constexpr float kRootHalf = std::numbers::sqrt2_v<float> / 2;
  constexpr float kRootTwoOverPi = std::numbers::sqrt2_v<float> * std::numbers::inv_sqrtpi_v<float>;
  const bool by_tanh = node.choice("approximate", {"none", "tanh"}) == "tanh";
  return x * 0.5F * ((by_tanh ? tanh((x + x * x * x * 0.044715F) * kRootTwoOverPi) : erf(x * kRootHalf)) + 1);
}

Value ramp(X x, float slope, float offset) { return min(max(x * slope + offset, 0), 1); }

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
      {"Cos", function_of_floats(ValueOp::Cos)},
      {"Div", arithmetic("div", ValueOp::Div)},
      {"Dropout", dropout},
      {"Elu",
       activation("elu", [](NodeReader& node,
                            X x) { return select(less(x, 0), (exp(x) - 1) * node.real("alpha", 1), x); })},
      {"Equal", predicate("equal", [](X a, X b) { return equal(a, b); })},
      {"Erf", function_of_floats(ValueOp::Erf)},
      {"Exp", function_of_floats(ValueOp::Exp)},
      {"Floor", function_of_floats(ValueOp::Floor)},
      {"Gelu", activation("gelu", gelu)},
      {"Greater", predicate("greater", [](X a, X b) { return less(b, a); })},
      {"GreaterOrEqual", predicate("greater", [](X a, X b) { return less(b, a) + equal(a, b); })},
      {"HardSigmoid", activation("hard_sigmoid",
                                 [](NodeReader& node, X x) {
                                   return ramp(x, node.real("alpha", 0.2F), node.real("beta", 0.5F));
                                 })},
      {"HardSwish", activation("hard_swish", [](NodeReader&, X x) { return x * ramp(x, 1.0F / 6, 0.5F); })},
      {"IsNaN", unary(
                    "isnan", [](X x) { return Value(1) - equal(x, x); }, DataType::Bool)},
      {"LeakyRelu",
       activation("leaky_relu", [](NodeReader& node,
                                   X x) { return select(less(x, 0), x * node.real("alpha", 0.01F), x); })},
      {"Less", predicate("less", [](X a, X b) { return less(a, b); })},
      {"LessOrEqual", predicate("less", [](X a, X b) { return less(a, b) + equal(a, b); })},
      {"Log", function_of_floats(ValueOp::Log)},
      {"Max", variadic("max", [](X a, X b) { return select(equal(b, b), max(a, b), b); })},
      {"Min", variadic("min", [](X a, X b) { return select(equal(b, b), min(a, b), b); })},
      {"Mod", modulo},
      {"Mul", arithmetic("mul", ValueOp::Mul)},
      {"Neg", unary("neg", [](X x) { return x * -1; })},
      {"Not", unary("not", [](X x) { return Value(1) - x; })},
      {"Or", predicate("or", [](X a, X b) { return max(a, b); })},
      {"Pow", power},
      {"PRelu", prelu},
      {"Reciprocal", activation("reciprocal", [](NodeReader&, X x) { return Value(1) / x; })},
      {"Relu", unary("relu", [](X x) { return max(x, 0); })},
      {"Sigmoid", activation("sigmoid", [](NodeReader&, X x) { return Value(1) / (exp(x * -1) + 1); })},
      {"Sin", function_of_floats(ValueOp::Sin)},
      {"Softplus",
       activation("softplus", [](NodeReader&, X x) { return max(x, 0) + log(exp(abs(x) * -1) + 1); })},
      {"Sqrt", function_of_floats(ValueOp::Sqrt)},
      {"Sub", arithmetic("sub", ValueOp::Sub)},
      {"Sum", variadic("add", [](X a, X b) { return a + b; })},
      {"Tanh", function_of_floats(ValueOp::Tanh)},
      {"Where", where},
      {"Xor", predicate("xor", [](X a, X b) { return abs(a - b); })},
  };
}

}  // namespace runnel::onnx_import
