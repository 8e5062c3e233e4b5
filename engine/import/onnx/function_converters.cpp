// Activations, and the other functions of one floating value.

#include <cmath>

#include "engine/import/onnx/converters.h"
#include "engine/tensor/functions.h"

namespace runnel::onnx_import {
namespace {

using X = const Value&;

/// From here on, x * x + 1 rounds to x * x.
constexpr float kFarOut = 1e4F;

/// A function of floats, which may read the node's attributes.
Converter activation(const std::string& label, Value (*function)(NodeReader&, X)) {
  return [=](NodeReader& node) {
    function(node, 0);  // An empty input must not leave the attributes unread.
    return Edges{map(label, {node.floats(0)}, [&](const Values& v) { return function(node, v[0]); })};
  };
}

Converter function_of_floats(const std::string& label, Value (*function)(X)) {
  return [=](NodeReader& node) {
    return Edges{map(label, {node.floats(0)}, [&](const Values& v) { return function(v[0]); })};
  };
}

Converter function_of_floats(ValueOp op) {
  return [=](NodeReader& node) {
    return Edges{
        map(std::string(op_name(op)), {node.floats(0)}, [&](const Values& v) { return Value::make(op, v); })};
  };
}

Value ramp(X x, float slope, float offset) { return min(max(x * slope + offset, 0), 1); }
Value softplus(X x) { return max(x, 0) + log(exp(abs(x) * -1) + 1); }
Value with_sign_of(X x, X magnitude) { return select(less(x, 0), magnitude * -1, magnitude); }

Value selu(NodeReader& node, X x) {
  return select(less(x, 0), (exp(x) - 1) * node.real("alpha", 1.67326324F), x) *
         node.real("gamma", 1.05070099F);
}

Value celu(NodeReader& node, X x) {
  const float alpha = node.real("alpha", 1);
  return select(less(x, 0), (exp(x / alpha) - 1) * alpha, x);
}

Value shrink(NodeReader& node, X x) {
  const float bound = node.real("lambd", 0.5F);
  const float bias = node.real("bias", 0);
  return select(less(x, -bound), x + bias, select(less(bound, x), x - bias, 0));
}

// The exponential is taken in halves, since the whole of it overflows a little before the result does.
Value hyperbolic_cosine(X x) {
  const Value root = exp(abs(x) * 0.5F);
  return root * 0.5F * root + exp(abs(x) * -1) * 0.5F;
}

Value area_sine(X x) {
  const Value near = log1p(abs(x) + x * x / (sqrt(x * x + 1) + 1));
  return with_sign_of(x, select(less(kFarOut, abs(x)), log(abs(x)) + std::numbers::ln2_v<float>, near));
}

Value area_cosine(X x) {
  return select(less(kFarOut, x), log(x) + std::numbers::ln2_v<float>,
                log1p(x - 1 + sqrt(x - 1) * sqrt(x + 1)));
}

// An angle beyond 45 degrees is mirrored, and then any angle is halved. Eight terms of Taylor's series are
// enough for the rest.
Edge arc_tangent(Edge x, float factor) {
  constexpr int kLastPower = 15;
  const Edge half = map("atan", {x}, [](const Values& v) {
    const Value slope = min(abs(v[0]), Value(1) / abs(v[0]));
    return slope / (sqrt(slope * slope + 1) + 1);
  });
  return map("atan", {x, half}, [&](const Values& v) {
    Value series = 2.0F / kLastPower;
    for (int power = kLastPower - 2; power > 0; power -= 2)
      series = Value(2.0F / static_cast<float>(power)) - series * v[1] * v[1];
    const Value angle = series * v[1];
    const Value is_steep = less(1, abs(v[0]));
    return (is_steep * (std::numbers::pi_v<float> / 2) + angle * (Value(1) - is_steep * 2)) *
           select(less(v[0], 0), -factor, factor);
  });
}

/// `factor` times the angle whose tangent is `slope` of the input.
Converter angle_of(const std::string& label, Value (*slope)(X), float factor) {
  return [=](NodeReader& node) {
    return Edges{arc_tangent(function_of_floats(label, slope)(node).front(), factor)};
  };
}

Edges is_infinite(NodeReader& node) {
  const float below = node.flag("detect_negative", true) ? 1 : 0;
  const float above = node.flag("detect_positive", true) ? 1 : 0;
  const auto test = [&](const Values& v) {
    return equal(v[0], -INFINITY) * below + equal(v[0], INFINITY) * above;
  };
  return {map("isinf", {node.floats(0)}, test, DataType::Bool)};
}

}  // namespace

ConverterTable function_converters() {
  using N = NodeReader&;
  return {
      {"Acos", angle_of(
                   "acos", [](X x) { return sqrt((Value(1) - x) / (x + 1)); }, 2)},
      {"Acosh", function_of_floats("acosh", area_cosine)},
      {"Asin", angle_of(
                   "asin", [](X x) { return x / sqrt((Value(1) - x) * (x + 1)); }, 1)},
      {"Asinh", function_of_floats("asinh", area_sine)},
      {"Atan", [](N node) { return Edges{arc_tangent(node.floats(0), 1)}; }},
      {"Atanh", function_of_floats("atanh", [](X x) { return (log1p(x) - log1p(x * -1)) * 0.5F; })},
      {"Celu", activation("celu", celu)},
      {"Cos", function_of_floats(ValueOp::Cos)},
      {"Cosh", function_of_floats("cosh", hyperbolic_cosine)},
      {"Elu",
       activation("elu",
                  [](N node, X x) { return select(less(x, 0), (exp(x) - 1) * node.real("alpha", 1), x); })},
      {"Erf", function_of_floats(ValueOp::Erf)},
      {"Exp", function_of_floats(ValueOp::Exp)},
      {"Expm1", function_of_floats("expm1", [](X x) { return exp(x) - 1; })},
      {"Floor", function_of_floats(ValueOp::Floor)},
      {"Gelu", activation("gelu",
                          [](N node, X x) {
                            return node.choice("approximate", {"none", "tanh"}) == "tanh" ? gelu_by_tanh(x)
                                                                                          : gelu(x);
                          })},
      {"HardSigmoid",
       activation("hard_sigmoid",
                  [](N node, X x) { return ramp(x, node.real("alpha", 0.2F), node.real("beta", 0.5F)); })},
      {"HardSwish", function_of_floats("hard_swish", [](X x) { return x * ramp(x, 1.0F / 6, 0.5F); })},
      {"IsInf", is_infinite},
      {"LeakyRelu",
       activation("leaky_relu",
                  [](N node, X x) { return select(less(x, 0), x * node.real("alpha", 0.01F), x); })},
      {"Log", function_of_floats(ValueOp::Log)},
      {"Log1p", function_of_floats("log1p", log1p)},
      {"Mish", function_of_floats("mish", [](X x) { return x * tanh(softplus(x)); })},
      {"Reciprocal", function_of_floats("reciprocal", [](X x) { return Value(1) / x; })},
      {"Round", function_of_floats("round", rounded)},
      {"Selu", activation("selu", selu)},
      {"Shrink", activation("shrink", shrink)},
      {"Sigmoid", function_of_floats("sigmoid", sigmoid)},
      {"Sin", function_of_floats(ValueOp::Sin)},
      {"Sinh", function_of_floats("sinh", [](X x) { return tanh(x) * hyperbolic_cosine(x); })},
      {"Softplus", function_of_floats("softplus", softplus)},
      {"Softsign", function_of_floats("softsign", [](X x) { return x / (abs(x) + 1); })},
      {"Sqrt", function_of_floats(ValueOp::Sqrt)},
      {"Swish", activation("swish", [](N node, X x) { return x * sigmoid(x * node.real("alpha", 1)); })},
      {"Tan",
       function_of_floats(
           "tan", [](X x) { return Value::make(ValueOp::Sin, {x}) / Value::make(ValueOp::Cos, {x}); })},
      {"Tanh", function_of_floats(ValueOp::Tanh)},
      {"ThresholdedRelu",
       activation("thresholded_relu",
                  [](N node, X x) { return select(less(node.real("alpha", 1), x), x, 0); })},
      {"com.microsoft.Gelu", function_of_floats("gelu", gelu)},
      {"com.microsoft.QuickGelu",
       activation("quick_gelu", [](N node, X x) { return x * sigmoid(x * node.real("alpha", 1.702F)); })},
  };
}

}  // namespace runnel::onnx_import
