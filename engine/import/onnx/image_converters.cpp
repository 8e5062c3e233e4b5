// Operators that move an image's pixels.

#include <fmt/format.h>

#include "engine/import/onnx/converters.h"
#include "engine/tensor/functions.h"

namespace runnel::onnx_import {
namespace {

Converter pixel_shuffle(bool to_space) {
  return [=](NodeReader& node) {
    const Edge x = node.input(0);
    const int64_t block = node.integer("blocksize", 0);
    const bool channels_first = node.choice("mode", {"DCR", "CRD"}) == "CRD";
    const bool fits =
        x.rank() == 4 && block >= 1 && block <= kMaxElements &&
        (to_space ? x.size(1) % (block * block) == 0 : x.size(2) % block == 0 && x.size(3) % block == 0);
    if (!fits)
      throw InputError(fmt::format("blocksize = {} does not fit shape {}", block, shape_text(x.shape())));
    using Order = std::vector<size_t>;
    const Size n = x.size(0);
    if (to_space) {
      const Size c = x.size(1) / (block * block), h = x.size(2), w = x.size(3);
      const Edge parts =
          reshape(x, channels_first ? Shape{n, c, block, block, h, w} : Shape{n, block, block, c, h, w});
      return Edges{
          reshape(transpose(parts, channels_first ? Order{0, 1, 4, 2, 5, 3} : Order{0, 3, 4, 1, 5, 2}),
                  {n, c, h * block, w * block})};
    }
    const Size c = x.size(1), h = x.size(2) / block, w = x.size(3) / block;
    const Edge parts = reshape(x, {n, c, h, block, w, block});
    return Edges{reshape(transpose(parts, channels_first ? Order{0, 1, 3, 5, 2, 4} : Order{0, 3, 5, 1, 2, 4}),
                         {n, c * block * block, h, w})};
  };
}

/// From the grid's range of -1 to 1 into pixels. Unless it is padded with zeros, the result lies inside the
/// image.
Value sample_coordinate(const Value& given, int64_t pixels, bool aligns_corners, const std::string& padding) {
  const auto last = static_cast<float>(pixels - 1);
  const float width = aligns_corners ? last : last + 1;
  const float edge = aligns_corners ? 0 : -0.5F;
  Value from_edge = (given + 1) * (width / 2);
  if (padding == "reflection" && width > 0) {
    const Value phase = Value::make(ValueOp::Mod, {abs(from_edge), 2 * width});
    from_edge = min(phase, Value(2 * width) - phase);
  }
  return padding == "zeros" ? from_edge + edge : min(max(from_edge + edge, 0), last);
}

// Each point has one tap for each corner of its cell, and a tap has a position in the flattened image and a
// weight.
Edges grid_sample(NodeReader& node) {
  const Edge x = node.floats(0);
  const Shape grid = node.floats(1).shape();
  if (x.rank() < 3 || grid.size() != x.rank() || grid[0] != x.size(0) || grid.back() + 2 != std::ssize(grid))
    throw InputError(fmt::format("a grid of shape {} does not fit an image of shape {}", shape_text(grid),
                                 shape_text(x.shape())));
  const bool is_nearest = node.choice("mode", {"linear", "bilinear", "nearest"}) == "nearest";
  const std::string padding = node.choice("padding_mode", {"zeros", "border", "reflection"});
  const bool aligns_corners = node.flag("align_corners");
  const Shape whole = x.shape();
  const Shape image(whole.begin() + 2, whole.end());

  const Size points = element_count({grid.begin() + 1, grid.end() - 1});
  const Edge rows = reshape(node.floats(1), {grid[0], points, grid.back()});
  Edges coordinates;
  for (size_t d = 0; d < image.size(); ++d) {
    coordinates.push_back(tabulate(
        "coordinate", {grid[0], points}, {rows},
        [&](const Indices& at) {
          const Value exact = sample_coordinate(load("x", {at[0], at[1], image.size() - 1 - d}), image[d],
                                                aligns_corners, padding);
          return is_nearest ? rounded(exact) : exact;
        },
        DataType::Float32));
  }
  const Shape taps{grid[0], points, is_nearest ? 1 : int64_t{1} << image.size()};
  const auto coordinate = [](const Indices& at, size_t d) { return load(operand_name(d), {at[0], at[1]}); };
  const auto pixel = [&](const Indices& at, size_t d) {
    return floor(coordinate(at, d)) + Value::index(mod(floor_div(at[2], int64_t{1} << d), 2));
  };
  const Edge positions = tabulate(
      "position", taps, coordinates,
      [&](const Indices& at) {
        Value position = 0;
        Value is_inside = 1;
        for (size_t d = 0; d < image.size(); ++d) {
          position = position * Value::index(image[d]) + Value::cast(DataType::Int32, pixel(at, d));
          // A pixel that is a whole step away has no weight, and is not read, since it might be a NaN.
          const Value end = min(static_cast<float>(image[d]), coordinate(at, d) + 1);
          is_inside = is_inside * less(-1, pixel(at, d)) * less(pixel(at, d), end);
        }
        return select(is_inside, position, -1);
      },
      DataType::Int32);
  const Edge weights = tabulate("weight", taps, coordinates, [&](const Indices& at) {
    Value weight = 1;
    for (size_t d = 0; d < image.size(); ++d)
      weight = weight * (Value(1) - abs(pixel(at, d) - coordinate(at, d)));
    return weight;
  });
  const Edge y = tabulate_reduced(
      "grid_sample", {grid[0], x.size(1), points},
      {reshape(x, {grid[0], x.size(1), element_count(image)}), positions, weights}, Reducer::Sum, taps[2],
      [](const Indices& at, const Formula& tap) {
        const Value position = load("z", {at[0], at[2], tap});
        return select(less(position, 0), 0, gather("x", at, 2, position) * load("z2", {at[0], at[2], tap}));
      });
  Shape shape(grid.begin(), grid.end() - 1);
  shape.insert(shape.begin() + 1, x.size(1));
  return {reshape(y, shape)};
}

}  // namespace

ConverterTable image_converters() {
  return {{"DepthToSpace", pixel_shuffle(true)},
          {"GridSample", grid_sample},
          {"Resize", convert_resize},
          {"SpaceToDepth", pixel_shuffle(false)}};
}

}  // namespace runnel::onnx_import
