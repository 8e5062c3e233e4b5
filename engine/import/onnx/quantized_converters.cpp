// Quantised models: the steps to integers and back, and the operators that work on the integers.

#include <fmt/format.h>

#include <algorithm>

#include "engine/graph/edge_operators.h"
#include "engine/import/onnx/converters.h"
#include "engine/import/onnx/tensors.h"

namespace runnel::onnx_import {
namespace {

Edge whole_numbers(NodeReader& node, int position, int64_t most_bytes) {
  const Edge x = node.input(position);
  if (!is_integer(x.type()) || size_of(x.type()) > most_bytes)
    throw InputError(
        fmt::format("its input {} is {}, which is no quantised type", position, facts_of(x.type()).name));
  return x;
}

/// A parameter of `x`, with that rank or with none. A vector lies along `axis`.
Edge lined_up(Edge parameter, Edge x, size_t axis) {
  if (parameter.elements() == 1) return reshape(parameter, {});
  Shape shape(x.rank(), 1);
  if (axis < x.rank()) shape[axis] = x.size(axis);
  if (parameter.rank() == x.rank() && broadcast_shapes(parameter.shape(), x.shape()) == x.shape())
    return parameter;
  if (parameter.shape() == Shape{element_count(shape)}) return reshape(parameter, shape);
  throw InputError(fmt::format("parameters of shape {} do not fit a tensor of shape {}",
                               shape_text(parameter.shape()), shape_text(x.shape())));
}

Edge zero_point(NodeReader& node, int position, DataType type) {
  const Edge none = add_constant(node.graph(), {}, {0}, type);
  return node.has_input(position) ? node.input_like(position, none) : none;
}

/// The scale at `position` and the zero point after it.
Quantization parameters_at(NodeReader& node, int position, Edge x, DataType type, size_t axis) {
  return {lined_up(node.floats(position), x, axis), lined_up(zero_point(node, position + 1, type), x, axis),
          axis};
}

/// The integers at `position`, and their parameters after them.
Quantized operand_at(NodeReader& node, int position, size_t axis = 0) {
  const Edge values = whole_numbers(node, position, 1);
  return {values, parameters_at(node, position + 1, values, values.type(), axis)};
}

Edge requantize(NodeReader& node, Edge y, int position, DataType fallback) {
  const DataType type = node.has_input(position + 1) ? whole_numbers(node, position + 1, 1).type() : fallback;
  return quantize(y, parameters_at(node, position, y, type, y.rank()));
}

/// Of a QuantizeLinear or a DequantizeLinear.
Quantization form_of(NodeReader& node, DataType type) {
  const Edge x = node.input(0), scale = node.floats(1);
  const int64_t block = node.integer("block_size", 0), written = node.integer("axis", 1);
  const size_t axis = scale.elements() == 1 ? 0 : resolve_axis(written, x.rank());
  if (block == 0 || scale.elements() == 1) return parameters_at(node, 1, x, type, axis);
  const Edge zero = zero_point(node, 2, type);
  Shape blocks = x.shape();
  if (block > 0 && block <= kMaxElements) blocks[axis] = (blocks[axis] + block - 1) / block;
  if (block < 0 || block > kMaxElements || scale.shape() != blocks ||
      (zero.rank() > 0 && zero.shape() != blocks)) {
    throw InputError(fmt::format("parameters of shape {} do not fit blocks of {} in shape {}",
                                 shape_text(scale.shape()), block, shape_text(x.shape())));
  }
  return {scale, zero, axis, block};
}

bool are_equal_numbers(Edge a, Edge b) {
  return a.rank() == 0 && b.rank() == 0 && a.type() == b.type() && a.is_constant() && b.is_constant() &&
         a.values() == b.values();
}

Edges quantize_linear(NodeReader& node) {
  node.has("saturate");   // It concerns 8-bit floats only.
  node.has("precision");  // The division is in float32.
  const int64_t code = node.integer("output_dtype", 0);
  const DataType type = node.has_input(2) ? node.input(2).type()
                        : code != 0       ? type_of(code, "the result")
                                          : DataType::Uint8;
  if (!is_integer(type) || size_of(type) > 2)
    throw InputError(fmt::format("it cannot quantise to {}", facts_of(type).name));
  const Quantization form = form_of(node, type);
  const std::optional<Quantized> before = node.quantized(0);
  const bool undoes = before && node.input(0).type() == DataType::Float32 &&
                      are_equal_numbers(before->form.scale, form.scale) &&
                      are_equal_numbers(before->form.zero, form.zero);
  return {undoes ? before->values : quantize(node.input(0), form)};
}

Edges dequantize_linear(NodeReader& node) {
  const Edge values = whole_numbers(node, 0, 4);
  const int64_t code = node.integer("output_dtype", 0);
  return {node.dequantized({values, form_of(node, values.type())},
                           code != 0 ? type_of(code, "the result") : node.floats(1).type())};
}

Edges quantize_dynamically(NodeReader& node) {
  const Quantization form = dynamic_quantization(node.floats(0));
  return {quantize(node.input(0), form), form.scale, form.zero};
}

/// The axis of a matrix along which a vector of parameters lies: 2 from the end for the first factor, 1 for
/// the second.
size_t from_end(Edge matrix, size_t count) {
  return matrix.rank() < 2 ? matrix.rank() : matrix.rank() - count;
}

Edge sums_of_products(Edge x, Edge x_zero, Edge w, Edge w_zero) {
  if ((x_zero.rank() > 0 && x_zero.shape().back() > 1) ||
      (w_zero.rank() > 0 && w_zero.size(w_zero.rank() - std::min<size_t>(w_zero.rank(), 2)) > 1))
    throw InputError("its zero points change along the sum");
  return product_of_matrices(x, w, [&](Edge a, Edge b) { return integer_matmul(a, x_zero, b, w_zero); });
}

Edges matmul_integer(NodeReader& node) {
  const Edge x = whole_numbers(node, 0, 1), w = whole_numbers(node, 1, 1);
  return {sums_of_products(x, lined_up(zero_point(node, 2, x.type()), x, from_end(x, 2)), w,
                           lined_up(zero_point(node, 3, w.type()), w, from_end(w, 1)))};
}

Edges qlinear_matmul(NodeReader& node) {
  const Quantized x = operand_at(node, 0, from_end(node.input(0), 2)),
                  w = operand_at(node, 3, from_end(node.input(3), 1));
  const Edge y = product_of_matrices(x.values, w.values, [&](Edge a, Edge b) {
    return scaled_sums(sums_of_products(a, x.form.zero, b, w.form.zero), x.form.scale, w.form.scale,
                       DataType::Float32);
  });
  return {requantize(node, y, 6, x.values.type())};
}

Edges conv_integer(NodeReader& node) {
  const Edge x = whole_numbers(node, 0, 1), w = whole_numbers(node, 1, 1);
  return {convolve_integers(node, x, reshape(zero_point(node, 2, x.type()), {}), w,
                            lined_up(zero_point(node, 3, w.type()), w, 0))};
}

Edges qlinear_conv(NodeReader& node) {
  const Quantized x = operand_at(node, 0), w = operand_at(node, 3);
  Edge sums = convolve_integers(node, x.values, reshape(x.form.zero, {}), w.values, w.form.zero);
  if (node.has_input(8)) sums = add_bias(sums, per_channel(node.input_like(8, sums), sums));
  const Edge w_scale = w.form.is_per_tensor() ? w.form.scale : per_channel(w.form.scale, sums);
  return {requantize(node, scaled_sums(sums, reshape(x.form.scale, {}), w_scale, DataType::Float32), 6,
                     x.values.type())};
}

Edges qgemm(NodeReader& node) {
  const bool transpose_w = node.flag("transB");
  const Quantized x = operand_at(node, 0), w = operand_at(node, 3, transpose_w ? 0 : 1);
  if (x.values.rank() != 2 || w.values.rank() != 2) throw InputError("it needs two matrices");
  const auto as_row = [](Edge parameter) { return reshape(parameter, {parameter.elements()}); };
  Edge sums = integer_matmul(x.values, reshape(x.form.zero, {}), w.values, as_row(w.form.zero),
                             node.flag("transA"), transpose_w);
  if (node.has_input(6)) sums = add_bias(sums, node.input_like(6, sums));
  const Edge x_scale =
      apply_gain(reshape(x.form.scale, {}), add_constant(node.graph(), {}, {node.real("alpha", 1)}));
  const Edge y = scaled_sums(sums, x_scale, as_row(w.form.scale), DataType::Float32);
  return {node.has_input(7) ? requantize(node, y, 7, x.values.type()) : y};
}

Edge floats_at(NodeReader& node, int position) {
  return dequantize(operand_at(node, position), DataType::Float32);
}

Converter qlinear_arithmetic(const std::string& label, ValueOp op) {
  return [=](NodeReader& node) {
    const Edge y = map(label, {floats_at(node, 0), floats_at(node, 3)},
                       [&](const Values& v) { return Value::make(op, v); });
    return Edges{requantize(node, y, 6, node.input(0).type())};
  };
}

/// An operator on floats, between the parameters of its input and those of its output.
Converter qlinear(const Converter& on_floats) {
  return [=](NodeReader& node) {
    if (node.flag("channels_last")) throw InputError("channels_last is not supported");
    const DataType type = node.input(0).type();
    return Edges{requantize(node, on_floats(node.with_first_input(floats_at(node, 0))).front(), 3, type)};
  };
}

Converter standard(const std::string& name) {
  return [=](NodeReader& node) { return converters().at(name)(node); };
}

// It names its own opset, and its axis is the last by default in all of them.
Edges softmax_of_own_opset(NodeReader& node) {
  const Edge x = node.input(0);
  const size_t axis = resolve_axis(node.integer("axis", -1), x.rank());
  const bool flattens = node.integer("opset", node.opset()) < 13;
  return {add_node("softmax",
                   operators::softmax(x.shape(), flattens ? dimensions_from(axis, x.rank()) : std::set{axis}),
                   {x})};
}

Edges qlinear_concat(NodeReader& node) {
  Edges parts{floats_at(node, 2)};
  for (int position = 5; node.has_input(position + 1); position += 3)
    parts.push_back(floats_at(node, position));
  return {requantize(node, concat(parts, resolve_axis(node.integer("axis", 0), parts[0].rank())), 0,
                     node.input(2).type())};
}

/// The first `count` halves of the bytes along the last dimension.
Edge nibbles_of(Edge bytes, int64_t count) {
  Shape shape = bytes.shape();
  shape.back() = count;
  return tabulate("unpack", shape, {bytes}, [](Indices at) {
    const Formula position = std::exchange(at.back(), floor_div(at.back(), 2));
    return bit_and(shift_right(load("x", at), Value::index(mod(position, 2) * 4)), 15);
  });
}

// Only the rows that are asked for are unpacked.
Edges gather_blocks(NodeReader& node) {
  const Edge table = whole_numbers(node, 0, 1);
  const int64_t block = node.integer("block_size", 128), bits = node.integer("bits", 4);
  if (table.rank() != 2 || resolve_axis(node.integer("gather_axis", 0), 2) != 0 ||
      resolve_axis(node.integer("quantize_axis", 1), 2) != 1 || (bits != 4 && bits != 8) || block < 1 ||
      block > kMaxElements) {
    throw InputError("it must take rows of a matrix of 4 or 8 bits, with blocks along them");
  }
  const bool is_packed = table.type() == DataType::Uint8 && bits == 4;
  const int64_t width = table.size(1) * (is_packed ? 2 : 1), blocks = (width + block - 1) / block;
  const auto rows_of = [&](Edge all, int64_t count, bool has_pairs) {
    const Edge rows = take(reshape(all, {table.size(0), has_pairs ? (count + 1) / 2 : count}), node.input(1),
                           0, "an index of " + node.title());
    return has_pairs ? nibbles_of(rows, count) : rows;
  };
  const double middle = table.type() == DataType::Uint8 ? 1 << (bits - 1) : 0;
  const Edge zero = node.has_input(3) ? rows_of(node.input_like(3, table), blocks, is_packed)
                                      : add_constant(node.graph(), {}, {middle}, table.type());
  return {dequantize({rows_of(table, width, is_packed),
                      {rows_of(node.floats(2), blocks, false), zero, node.input(1).rank(), block}},
                     node.input(2).type())};
}

/// As [rows, blocks]. Integer ones are packed as the weights are.
Edge block_zero_points(NodeReader& node, const Shape& blocks, int bits) {
  if (!node.has_input(3))
    return add_constant(node.graph(), {}, {static_cast<double>(1 << (bits - 1))}, DataType::Uint8);
  if (is_floating(node.input(3).type()) || bits == 8) return reshape(node.input(3), blocks);
  return nibbles_of(reshape(node.input(3), {blocks[0], (blocks[1] + 1) / 2}), blocks[1]);
}

// An accuracy level of 4 allows the input to be rounded to int8. The others ask for floats.
Edges matmul_of_blocks(NodeReader& node) {
  const Edge x = node.floats(0);
  const int64_t k = node.integer("K", 0), n = node.integer("N", 0), block = node.integer("block_size", 0),
                bits = node.integer("bits", 4);
  if (bits != 4 && bits != 8) throw InputError(fmt::format("weights of {} bits are not supported", bits));
  if (node.has_input(4)) throw InputError("an order of groups is not supported");
  if (x.rank() < 1 || x.elements() == 0 || x.shape().back() != k || n < 1 || block < 2 || block % 2 != 0 ||
      block > kMaxElements || node.input(1).type() != DataType::Uint8) {
    throw InputError(
        fmt::format("K = {}, N = {} and block_size = {} do not fit an input of shape {} and weights of uint8",
                    k, n, block, shape_text(x.shape())));
  }
  const Shape blocks{n, (k + block - 1) / block};
  const BlockWeights w{reshape(node.input(1), {n, blocks[1], block * bits / 8}),
                       reshape(node.floats(2), blocks),
                       block_zero_points(node, blocks, static_cast<int>(bits)), static_cast<int>(bits)};
  const Edge y = block_product(x, w, node.integer("accuracy_level", 0) == 4);
  return {node.has_input(5) ? add_bias(y, node.input_like(5, x)) : y};
}

}  // namespace

Converter keeping_integers(const Converter& converter, bool moves_parameters) {
  return [=](NodeReader& node) {
    const std::optional<Quantized> q = node.quantized(0);
    const bool keeps_order = q && q->form.scale.is_constant() && std::ranges::min(q->form.scale.values()) > 0;
    if (!keeps_order || q->form.block != 1 || (!q->form.is_per_tensor() && !moves_parameters) ||
        node.wants_output(1))
      return converter(node);
    const DataType type = node.input(0).type();
    const auto moved = [&](Edge x) { return converter(node.with_first_input(x)).front(); };
    const auto parameter = [&](Edge x) { return x.rank() == 0 ? x : moved(x); };
    return Edges{
        node.dequantized({moved(q->values), {parameter(q->form.scale), parameter(q->form.zero)}}, type)};
  };
}

ConverterTable quantized_converters() {
  return {
      {"ConvInteger", conv_integer},
      {"DequantizeLinear", dequantize_linear},
      {"DynamicQuantizeLinear", quantize_dynamically},
      {"MatMulInteger", matmul_integer},
      {"QLinearConv", qlinear_conv},
      {"QLinearMatMul", qlinear_matmul},
      {"QuantizeLinear", quantize_linear},
      {"com.microsoft.DequantizeLinear", dequantize_linear},
      {"com.microsoft.GatherBlockQuantized", gather_blocks},
      {"com.microsoft.MatMulNBits", matmul_of_blocks},
      {"com.microsoft.QGemm", qgemm},
      {"com.microsoft.QLinearAdd", qlinear_arithmetic("add", ValueOp::Add)},
      {"com.microsoft.QLinearAveragePool", qlinear(average_pool(operators::Pooling::AverageOfWholeWindow))},
      {"com.microsoft.QLinearConcat", qlinear_concat},
      {"com.microsoft.QLinearGlobalAveragePool", qlinear(standard("GlobalAveragePool"))},
      {"com.microsoft.QLinearLeakyRelu", qlinear(standard("LeakyRelu"))},
      {"com.microsoft.QLinearSigmoid", qlinear(standard("Sigmoid"))},
      {"com.microsoft.QLinearSoftmax", qlinear(softmax_of_own_opset)},
      {"com.microsoft.QLinearMul", qlinear_arithmetic("mul", ValueOp::Mul)},
      {"com.microsoft.QuantizeLinear", quantize_linear}};
}

}  // namespace runnel::onnx_import
