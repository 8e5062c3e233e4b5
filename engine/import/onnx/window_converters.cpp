#include <fmt/format.h>

#include <algorithm>

#include "engine/import/onnx/converters.h"
#include "engine/import/window_layers.h"

namespace runnel::onnx_import {
namespace {

using operators::Window;

Shape sized_list(NodeReader& node, const std::string& attribute, const Shape& fallback, int64_t smallest) {
  Shape list = node.integers(attribute, fallback);
  if (list.size() != fallback.size()) {
    throw InputError(fmt::format("'{}' needs {} values", attribute, fallback.size()));
  }
  for (const int64_t value : list) {
    if (value < smallest || value > kMaxElements) {
      throw InputError(fmt::format("'{}' has the impossible value {}", attribute, value));
    }
  }
  return list;
}

/// The windows with their explicit pads. `weights` is empty for a pool.
std::vector<Window> read_windows(NodeReader& node, const Shape& weights) {
  const Shape x = node.input(0).shape();
  if (x.size() < 3) {
    throw InputError(fmt::format("an input of shape {} has no spatial dimension", shape_text(x)));
  }
  if (!weights.empty() && weights.size() != x.size()) {
    throw InputError("the weights and the input differ in rank");
  }
  const size_t count = x.size() - 2;
  const Shape sizes = sized_list(
      node, "kernel_shape", weights.empty() ? Shape(count, 0) : Shape(weights.begin() + 2, weights.end()), 1);
  const Shape strides = sized_list(node, "strides", Shape(count, 1), 1);
  const Shape dilations = sized_list(node, "dilations", Shape(count, 1), 1);
  const Shape pads = sized_list(node, "pads", Shape(2 * count, 0), 0);
  std::vector<Window> windows(count);
  for (size_t d = 0; d < count; ++d) {
    windows[d] = {sizes[d], strides[d], dilations[d], pads[d], pads[count + d]};
  }
  return windows;
}

std::string padding_mode(NodeReader& node) {
  return node.choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"});
}

/// An odd total leaves its extra element at the end under SAME_UPPER, and otherwise at the start.
void spread_padding(Window& window, int64_t total, const std::string& mode) {
  window.pad_before = mode == "SAME_UPPER" ? total / 2 : total - total / 2;
  window.pad_after = total - window.pad_before;
}

std::vector<Window> sliding_windows(NodeReader& node, const Shape& weights) {
  std::vector<Window> windows = read_windows(node, weights);
  const std::string mode = padding_mode(node);
  for (size_t d = 0; mode != "NOTSET" && d < windows.size(); ++d) {
    const Size size = node.input(0).shape()[d + 2];
    const Size last_start = (size - 1) / windows[d].stride * windows[d].stride;
    spread_padding(windows[d], mode == "VALID" ? Size(0) : larger(last_start + windows[d].reach() - size, 0),
                   mode);
  }
  return windows;
}

std::vector<Window> transposed_windows(NodeReader& node) {
  std::vector<Window> windows = read_windows(node, node.input(1).shape());
  const std::string mode = padding_mode(node);
  const Shape extra = sized_list(node, "output_padding", Shape(windows.size(), 0), 0);
  const Shape wanted = sized_list(node, "output_shape", Shape(windows.size(), 0), 0);
  for (size_t d = 0; d < windows.size(); ++d) {
    Window& window = windows[d];
    const Size size = node.input(0).shape()[d + 2];
    const Size full = (size - 1) * window.stride + window.reach() + extra[d];
    if (wanted[d] > 0 || mode.starts_with("SAME")) {
      const int64_t total = full - (wanted[d] > 0 ? wanted[d] : size * window.stride);
      spread_padding(window, std::max<int64_t>(total, 0), mode);
      window.pad_after += std::min<int64_t>(total, 0);
    }
    window.pad_after -= extra[d];
  }
  return windows;
}

/// A convolution of either kind, which `convolve` makes of the weights. Seen under `weights_view`, those meet
/// their channels under `channel_view`.
Edges filter(NodeReader& node, const std::function<Edge(Edge)>& convolve, const Shape& weights_view,
             const Shape& channel_view) {
  const Edge x = node.floats(0);
  const Edge w = node.input_like(1, x);
  const auto product = [=](std::optional<Edge> gain) {
    return convolve(
        gain ? reshape(apply_gain(reshape(w, weights_view), reshape(*gain, channel_view)), w.shape()) : w);
  };
  const Edge y = product({});
  std::optional<Edge> bias;
  if (node.has_input(2)) bias = per_channel(node.input_like(2, x), y);
  if (w.is_constant() && (!bias || bias->is_constant())) node.offer_rescale({product, bias});
  return {bias ? add_bias(y, *bias) : y};
}

Edge checked_filter(Edge w) {
  check_shape(w.shape(), "the filter");
  if (w.rank() < 3) throw InputError("the filter has no spatial dimension");
  return w;
}

Edge quantized_convolution(NodeReader& node, const Quantized& x, const Quantized& w) {
  const Edge sums = convolve_integers(node, x.values, x.form.zero, w.values, w.form.zero);
  const Edge y =
      scaled_sums(sums, x.form.scale, w.form.is_per_tensor() ? w.form.scale : per_channel(w.form.scale, sums),
                  node.input(0).type());
  return node.has_input(2) ? add_bias(y, per_channel(node.input_like(2, y), y)) : y;
}

Edges convolution(NodeReader& node) {
  const Edge w = checked_filter(node.input(1));
  if (const auto x = node.quantized(0), codes = node.quantized(1);
      x && codes && multiply_as_integers(*x, *codes, 0, w.elements() / w.size(0)))
    return {quantized_convolution(node, *x, *codes)};
  const std::vector<Window> windows = sliding_windows(node, w.shape());
  const Computation computation =
      operators::convolution(node.input(0).shape(), w.size(0), windows, node.integer("group", 1));
  const auto convolve = [=, x = node.input(0)](Edge weights) {
    return add_window_node(fmt::format("conv{}d", windows.size()), computation, {x, weights}, windows.back());
  };
  return filter(node, convolve, {w.size(0), w.elements() / w.size(0)}, {w.size(0), 1});
}

Edges transposed_convolution(NodeReader& node) {
  const Edge w = checked_filter(node.input(1));
  const std::vector<Window> windows = transposed_windows(node);
  const int64_t groups = std::min(node.integer("group", 1), kMaxElements);
  const Computation computation = operators::transposed_convolution(
      node.input(0).shape(), w.size(1) * std::max<int64_t>(groups, 1), windows, groups);
  const auto convolve = [=, x = node.input(0)](Edge weights) {
    if (const std::optional<Edge> y = convolve_uneven_phases(computation, x, weights, windows, groups))
      return *y;
    return add_window_node(fmt::format("conv{}d_transpose", windows.size()), computation, {x, weights},
                           windows.back());
  };
  return filter(node, convolve, {groups, w.size(0) / groups, w.size(1), w.elements() / w.size(0) / w.size(1)},
                {groups, 1, w.size(1), 1});
}

bool rounds_up(NodeReader& node) { return node.flag("ceil_mode") && !padding_mode(node).starts_with("SAME"); }

Edge pool(NodeReader& node, const std::string& label, Edge x, operators::Pooling pooling) {
  const std::vector<Window> windows = sliding_windows(node, {});
  return add_window_node(label, operators::pool(x.shape(), windows, pooling, rounds_up(node)), {x},
                         windows.back());
}

/// A row-major position, with the order of the spatial dimensions reversed.
Value column_major(Value position, const Shape& x) {
  Value spatial = 0;
  for (size_t d = x.size(); d-- > 2;) {
    const Value size = Value::index(x[d]);
    spatial = spatial * size + Value::make(ValueOp::Mod, {position, size});
    position = quotient(position, size);
  }
  return position * Value::index(element_count({x.begin() + 2, x.end()})) + spatial;
}

Edges max_pool(NodeReader& node) {
  const Edge x = node.input(0);
  const Edge y = pool(node, "max_pool", x, operators::Pooling::Max);
  const bool by_column = node.flag("storage_order");
  if (!node.wants_output(1)) return {y};
  const Computation search = operators::pool_positions(x.shape(), sliding_windows(node, {}), rounds_up(node));
  const Edge positions = add_node("pool_positions", search, {cast(x, DataType::Float32), y}, DataType::Int64);
  if (!by_column) return {y, positions};
  return {y, map("reorder", {positions}, [&](const Values& v) { return column_major(v[0], x.shape()); })};
}

}  // namespace

Converter average_pool(operators::Pooling counting_pads) {
  return [=](NodeReader& node) {
    const bool pads_count = node.flag("count_include_pad");
    return Edges{
        pool(node, "avg_pool", node.floats(0), pads_count ? counting_pads : operators::Pooling::Average)};
  };
}

Edge convolve_integers(NodeReader& node, Edge x, Edge x_zero, Edge w, Edge w_zero) {
  const std::vector<Window> windows = sliding_windows(node, checked_filter(w).shape());
  const int64_t groups = node.integer("group", 1);
  return integer_convolution(x, x_zero, w, w_zero, [&](Edge input, Edge weights, float padding) {
    Computation computation = operators::convolution(input.shape(), weights.size(0), windows, groups);
    Value& term = computation.stages.front().term;
    term = map_loads(term, [&](Access access) {
      access.fill = padding;
      return Value::load(std::move(access));
    });
    return add_window_node(fmt::format("conv{}d", windows.size()), computation, {input, weights},
                           windows.back(), DataType::Int32);
  });
}

ConverterTable window_converters() {
  return {{"AveragePool", average_pool(operators::Pooling::AverageCountingPads)},
          {"Conv", convolution},
          {"ConvTranspose", transposed_convolution},
          {"MaxPool", max_pool}};
}

}  // namespace runnel::onnx_import
