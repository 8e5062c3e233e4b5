#include <fmt/core.h>

#include <algorithm>

#include "engine/graph/onnx/converters.h"
#include "engine/support/error.h"
#include "engine/tensor/operators.h"

namespace runnel::onnx_import {
namespace {

using operators::Window;

std::vector<int64_t> sized_list(NodeReader& node, const std::string& attribute,
                                const std::vector<int64_t>& fallback, int64_t smallest) {
  std::vector<int64_t> list = node.integers(attribute, fallback);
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
  const Shape x = node.shape(0);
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
  std::string mode = node.text("auto_pad", "NOTSET");
  if (mode != "NOTSET" && mode != "VALID" && mode != "SAME_UPPER" && mode != "SAME_LOWER") {
    throw InputError(fmt::format("unknown auto_pad '{}'", mode));
  }
  return mode;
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
    const int64_t size = node.shape(0)[d + 2];
    const int64_t last_start = (size - 1) / windows[d].stride * windows[d].stride;
    spread_padding(windows[d],
                   mode == "VALID" ? 0 : std::max<int64_t>(last_start + windows[d].reach() - size, 0), mode);
  }
  return windows;
}

std::vector<Window> transposed_windows(NodeReader& node) {
  std::vector<Window> windows = read_windows(node, node.shape(1));
  const std::string mode = padding_mode(node);
  const Shape extra = sized_list(node, "output_padding", Shape(windows.size(), 0), 0);
  const Shape wanted = sized_list(node, "output_shape", Shape(windows.size(), 0), 0);
  for (size_t d = 0; d < windows.size(); ++d) {
    Window& window = windows[d];
    const int64_t size = node.shape(0)[d + 2];
    const int64_t full = (size - 1) * window.stride + window.reach() + extra[d];
    if (wanted[d] > 0 || mode.starts_with("SAME")) {
      const int64_t total = full - (wanted[d] > 0 ? wanted[d] : size * window.stride);
      spread_padding(window, std::max<int64_t>(total, 0), mode);
      window.pad_after += std::min<int64_t>(total, 0);
    }
    window.pad_after -= extra[d];
  }
  return windows;
}

ValueId add_window_node(NodeReader& node, const std::string& label, const Computation& computation,
                        const Window& window) {
  std::vector<ValueId> arguments{node.input(0)};
  if (computation.arguments().size() > 1) arguments.push_back(node.input(1));
  const ValueId y = node.graph().add_node(label, computation, arguments);
  node.graph().nodes.back().prefers_channels_last = true;
  node.graph().nodes.back().detail += fmt::format("_r{}", window.size);
  return node.has_input(2) ? add_bias(node.graph(), y, per_channel(node.graph(), node.input(2), y)) : y;
}

ValueId convolution(NodeReader& node) {
  const std::vector<Window> windows = sliding_windows(node, node.shape(1));
  const Computation computation =
      operators::convolution(node.shape(0), node.shape(1).at(0), windows, node.integer("group", 1));
  return add_window_node(node, fmt::format("conv{}d", windows.size()), computation, windows.back());
}

ValueId transposed_convolution(NodeReader& node) {
  const std::vector<Window> windows = transposed_windows(node);
  const int64_t groups = std::min(node.integer("group", 1), kMaxElements);
  const Computation computation = operators::transposed_convolution(
      node.shape(0), node.shape(1).at(1) * std::max<int64_t>(groups, 1), windows, groups);
  return add_window_node(node, fmt::format("conv{}d_transpose", windows.size()), computation, windows.back());
}

ValueId pool(NodeReader& node, const std::string& label, operators::Pooling pooling) {
  const std::vector<Window> windows = sliding_windows(node, {});
  const bool round_up = node.integer("ceil_mode", 0) != 0 && padding_mode(node) == "NOTSET";
  return add_window_node(node, label, operators::pool(node.shape(0), windows, pooling, round_up),
                         windows.back());
}

ValueId max_pool(NodeReader& node) {
  node.has("storage_order");  // It affects only the indices output.
  return pool(node, "max_pool", operators::Pooling::Max);
}

ValueId average_pool(NodeReader& node) {
  const bool pads_count = node.integer("count_include_pad", 0) != 0;
  return pool(node, "avg_pool",
              pads_count ? operators::Pooling::AverageCountingPads : operators::Pooling::Average);
}

}  // namespace

ConverterTable window_converters() {
  return {{"AveragePool", average_pool},
          {"Conv", convolution},
          {"ConvTranspose", transposed_convolution},
          {"MaxPool", max_pool}};
}

}  // namespace runnel::onnx_import
