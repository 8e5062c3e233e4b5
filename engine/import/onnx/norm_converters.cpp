#include <fmt/format.h>

#include "engine/import/onnx/converters.h"

namespace runnel::onnx_import {
namespace {

float epsilon_of(NodeReader& node) {
  node.has("stash_type");  // Statistics are always kept in float32.
  return node.real("epsilon", 1e-5F);
}

/// The mean and the variance over `dimensions`.
std::pair<Edge, Edge> moments(Edge x, const std::set<size_t>& dimensions) {
  x = cast(x, DataType::Float32);
  const Edge mean = reduce(x, dimensions, operators::Reduction::Mean);
  const Edge squares =
      map("square", {x, mean}, [](const Values& v) { return (v[0] - v[1]) * (v[0] - v[1]); });
  return {mean, reduce(squares, dimensions, operators::Reduction::Mean)};
}

/// `(layer - mean) * gain + shift`. The layer's bias may cancel the mean, so they meet before any rounding.
/// Weights of 16 bits could not hold their product with the gain, which therefore comes after the sum.
Edge folded_into(const Rescale& layer, DataType type, Edge mean, Edge gain, Edge shift) {
  const Edge bias = layer.bias.value_or(add_constant(*gain.graph, {}, {0}));
  const Edge offset = map(
      "shift", {bias, mean, gain, shift}, [](const Values& v) { return (v[0] - v[1]) * v[2] + v[3]; },
      DataType::Float32);
  if (!is_half(type)) return add_bias(layer.product(reshape(gain, {gain.elements()})), offset);
  return add_bias(apply_gain(layer.product({}), gain), offset);
}

Edges batch_norm(NodeReader& node) {
  node.has("is_test");
  const Edge x = node.floats(0);
  const float epsilon = node.real("epsilon", 1e-5F);
  const float momentum = node.real("momentum", 0.9F);
  const bool by_channel = node.flag("spatial", true);
  const bool training = node.flag("training_mode");
  const auto parameter = [&](int position) {
    return by_channel ? per_channel(node.floats(position), x) : node.floats(position);
  };
  Edge mean = parameter(3);
  Edge variance = parameter(4);
  Edges outputs{x};
  if (training) {
    std::set<size_t> dimensions = dimensions_from(0, x.rank());
    dimensions.erase(1);
    const auto [batch_mean, batch_variance] = moments(x, dimensions);
    mean = per_channel(batch_mean, x);
    variance = per_channel(batch_variance, x);
    for (const auto& [position, fresh] : {std::pair{3, mean}, std::pair{4, variance}}) {
      outputs.push_back(map("blend", {node.floats(position), reshape(fresh, {x.size(1)})},
                            [&](const Values& v) { return v[0] * momentum + v[1] * (1 - momentum); }));
    }
  }
  const Edge gain = map(
      "gain", {parameter(1), variance}, [&](const Values& v) { return v[0] / sqrt(v[1] + epsilon); },
      DataType::Float32);
  const Edge shift = parameter(2);
  const Rescale* layer = node.rescale_of_input();
  if (layer != nullptr && by_channel && std::ranges::all_of(Edges{mean, gain, shift}, &Edge::is_constant)) {
    outputs[0] = folded_into(*layer, x.type(), mean, gain, shift);
  } else {
    outputs[0] =
        map("norm", {x, mean, gain, shift}, [](const Values& v) { return (v[0] - v[1]) * v[2] + v[3]; });
  }
  return outputs;
}

Edges layer_norm(NodeReader& node) {
  const Edge x = node.floats(0);
  const size_t first = resolve_axis(node.integer("axis", -1), x.rank());
  const float epsilon = epsilon_of(node);
  Edge y = apply_gain(layer_normalized(x, first, epsilon), node.floats(1));
  if (node.has_input(2)) y = add_bias(y, node.floats(2));
  if (node.output_count() == 1) return {y};
  const auto [mean, variance] = moments(x, dimensions_from(first, x.rank()));
  return {y, mean,
          map("rsqrt", {variance}, [&](const Values& v) { return Value(1) / sqrt(v[0] + epsilon); })};
}

Edges rms_norm(NodeReader& node) {
  const Edge x = node.floats(0);
  const size_t first = resolve_axis(node.integer("axis", -1), x.rank());
  const Edge y = rms_normalized(x, first, epsilon_of(node));
  return {apply_gain(y, node.floats(1))};
}

Edges instance_norm(NodeReader& node) {
  const Edge x = node.floats(0);
  const Edge y = apply_gain(layer_normalized(x, 2, epsilon_of(node)), per_channel(node.floats(1), x));
  return {add_bias(y, per_channel(node.floats(2), x))};
}

// Opset 18 has a scale and a bias for each group, and opset 21 for each channel.
Edges group_norm(NodeReader& node) {
  const Edge x = node.floats(0);
  const int64_t groups = node.integer("num_groups", 0);
  if (x.rank() < 2 || x.elements() == 0 || groups < 1 || x.size(1) % groups != 0) {
    throw InputError(
        fmt::format("num_groups = {} must divide the channels of shape {}", groups, shape_text(x.shape())));
  }
  const Shape grouped{x.size(0), groups, x.size(1) / groups, x.elements() / x.size(0) / x.size(1)};
  const auto parameter = [&](int position) {
    const Edge vector = node.floats(position);
    return reshape(vector, {groups, vector.elements() == groups ? Size(1) : grouped[2], 1});
  };
  const Edge y = apply_gain(layer_normalized(reshape(x, grouped), 2, epsilon_of(node)), parameter(1));
  return {reshape(add_bias(y, parameter(2)), x.shape())};
}

Edges local_response_norm(NodeReader& node) {
  const Edge x = node.floats(0);
  const int64_t size = node.integer("size", 0);
  if (x.rank() < 2 || size < 1 || size > kMaxElements)
    throw InputError(fmt::format("size = {} does not fit shape {}", size, shape_text(x.shape())));
  const float alpha = node.real("alpha", 1e-4F) / static_cast<float>(size), beta = node.real("beta", 0.75F),
              bias = node.real("bias", 1);
  const Edge squares =
      tabulate_reduced("lrn", x.shape(), {x}, Reducer::Sum, size, [&](Indices at, const Formula& step) {
        at[1] += step - (size - 1) / 2;
        return load_or(0, "x", at) * load_or(0, "x", at);
      });
  return {map("bias", {x, squares}, [&](const Values& v) {
    return v[0] / Value::make(ValueOp::Pow, {v[1] * alpha + bias, beta});
  })};
}

// A row of zeros stays one.
Edges lp_norm(NodeReader& node) {
  const Edge x = node.floats(0);
  const int64_t p = node.integer("p", 2);
  if (p != 1 && p != 2) throw InputError(fmt::format("p is {}, but must be 1 or 2", p));
  const Edge powers = map("pow", {x}, [&](const Values& v) { return p == 1 ? abs(v[0]) : v[0] * v[0]; });
  const Edge sums =
      reduce(powers, {resolve_axis(node.integer("axis", -1), x.rank())}, operators::Reduction::Sum);
  return {map("div", {x, sums}, [&](const Values& v) {
    return select(equal(v[1], 0), 0, v[0] / (p == 1 ? v[1] : sqrt(v[1])));
  })};
}

Edges mean_variance_norm(NodeReader& node) {
  const Edge x = node.floats(0);
  const std::vector<size_t> axes = resolve_axes(node.integers("axes", {0, 2, 3}), x.rank());
  const auto [mean, variance] = moments(x, {axes.begin(), axes.end()});
  return {
      map("norm", {x, mean, variance}, [](const Values& v) { return (v[0] - v[1]) / (sqrt(v[2]) + 1e-9F); })};
}

// Before opset 13, all the dimensions from the axis on count as one.
Converter softmax(const std::string& label, decltype(operators::softmax)* make) {
  return [=](NodeReader& node) {
    const Edge x = node.floats(0);
    const bool flattens = node.opset() < 13;
    const size_t axis = resolve_axis(node.integer("axis", flattens ? 1 : -1), x.rank());
    return Edges{
        add_node(label, make(x.shape(), flattens ? dimensions_from(axis, x.rank()) : std::set{axis}), {x})};
  };
}

}  // namespace

ConverterTable norm_converters() {
  return {{"BatchNormalization", batch_norm},
          {"GroupNormalization", group_norm},
          {"InstanceNormalization", instance_norm},
          {"LayerNormalization", layer_norm},
          {"LogSoftmax", softmax("log_softmax", operators::log_softmax)},
          {"LpNormalization", lp_norm},
          {"LRN", local_response_norm},
          {"MeanVarianceNormalization", mean_variance_norm},
          {"RMSNormalization", rms_norm},
          {"SimplifiedLayerNormalization", rms_norm},  // ONNX Runtime's name, which has no domain.
          {"Softmax", softmax("softmax", operators::softmax)}};
}

}  // namespace runnel::onnx_import
