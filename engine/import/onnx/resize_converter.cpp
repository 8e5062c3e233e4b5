#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "engine/import/onnx/converters.h"

/// Resizing is separable. Each dimension is one gather through tables of positions and weights.
namespace runnel::onnx_import {
namespace {

/// The tables take memory in proportion to this.
constexpr double kMaxDimensionLength = 1 << 22;

struct Method {
  std::string mode;
  std::string coordinates;
  std::string rounding;
  double cubic_a;
  bool exclude_outside;
  bool antialias;
  float extrapolation;
};

struct Stretch {
  size_t dimension;
  double from;
  double to = 0;
  double scale = 0;
  double crop_start = 0;
  double crop_end = 1;
};

Method read_method(NodeReader& node) {
  Method method{node.choice("mode", {"nearest", "linear", "cubic"}),
                node.choice("coordinate_transformation_mode",
                            {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
                             "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize"}),
                node.choice("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"}),
                node.real("cubic_coeff_a", -0.75F),
                node.flag("exclude_outside"),
                node.flag("antialias"),
                node.real("extrapolation_value", 0)};
  if (node.opset() < 11) method.coordinates = "asymmetric";
  return method;
}

void fit_sizes(NodeReader& node, const Shape& sizes, std::vector<Stretch>& stretches) {
  const std::string policy =
      node.choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
  for (size_t a = 0; a < sizes.size(); ++a) {
    // A length that varies stands for its largest.
    const Size from = node.input(0).size(stretches[a].dimension);
    if ((from.varies() || sizes[a].varies()) &&
        (policy != "stretch" ||
         from * (sizes[a].largest() / std::max<int64_t>(from.largest(), 1)) != sizes[a]))
      throw SizeVaries("it resizes a dimension that varies, and not by a whole factor");
    stretches[a].to = static_cast<double>(sizes[a].largest());
    stretches[a].scale = stretches[a].to / stretches[a].from;
  }
  if (policy == "stretch") return;
  const auto [smallest, largest] = std::ranges::minmax(stretches, {}, &Stretch::scale);
  for (Stretch& stretch : stretches) {
    stretch.scale = policy == "not_larger" ? smallest.scale : largest.scale;
    stretch.to = std::floor(stretch.from * stretch.scale + 0.5);
  }
}

std::vector<Stretch> read_stretches(NodeReader& node, const Method& method) {
  const Edge x = node.input(0);
  Shape all(x.rank());
  std::iota(all.begin(), all.end(), 0);
  std::vector<Stretch> stretches;
  for (const size_t d : resolve_axes(node.integers("axes", all), x.rank())) {
    stretches.push_back({d, static_cast<double>(x.size(d).largest())});
  }
  const int scales_at = node.opset() < 11 ? 1 : 2;
  if (node.has_input(scales_at) == node.has_input(3)) throw InputError("it needs either scales or sizes");
  if (node.input(node.has_input(3) ? 3 : scales_at).elements() != std::ssize(stretches)) {
    throw InputError(fmt::format("it needs {} scales or sizes", stretches.size()));
  }
  if (method.coordinates == "tf_crop_and_resize") {
    const std::vector<double> region = node.known(1);
    if (region.size() != 2 * stretches.size()) {
      throw InputError("its region needs a start and an end for each axis");
    }
    for (size_t a = 0; a < stretches.size(); ++a) {
      stretches[a].crop_start = region[a];
      stretches[a].crop_end = region[stretches.size() + a];
    }
  }
  node.has("keep_aspect_ratio_policy");
  if (node.has_input(3)) {
    fit_sizes(node, node.known_integers(3), stretches);
    return stretches;
  }
  const std::vector<double> scales = node.known(scales_at);
  for (size_t a = 0; a < scales.size(); ++a) {
    const double size = static_cast<float>(stretches[a].from * scales[a]);
    if (method.coordinates == "align_corners" && size != std::floor(size)) {
      throw InputError(
          "with align_corners, runtimes disagree on a scale that gives a fractional size; use sizes instead");
    }
    stretches[a].scale = scales[a];
    stretches[a].to = std::floor(size);
  }
  return stretches;
}

// In float32, step by step as runtimes do it. A scale of 1/3 is rounded up, so in doubles position 1 / scale
// would fall a hair short of 3, and pick another pixel.
double source_position(const Method& method, const Stretch& stretch, int64_t position) {
  const std::string& mode = method.coordinates;
  const auto at = static_cast<float>(position);
  const auto from = static_cast<float>(stretch.from);
  const auto to = static_cast<float>(stretch.to);
  const auto scale = static_cast<float>(stretch.scale);
  if (mode == "asymmetric") return at / scale;
  if (mode == "tf_half_pixel_for_nn") return (at + 0.5F) / scale;
  if (mode == "align_corners") return to > 1 ? at * (from - 1) / (to - 1) : 0;
  if (mode == "tf_crop_and_resize") {
    const auto start = static_cast<float>(stretch.crop_start);
    const auto end = static_cast<float>(stretch.crop_end);
    return to > 1 ? start * (from - 1) + at * (end - start) * (from - 1) / (to - 1)
                  : 0.5F * (start + end) * (from - 1);
  }
  if (mode == "half_pixel_symmetric") {
    const float offset = from / 2 * (1 - to / (scale * from));
    return static_cast<float>(offset + (at + 0.5) / scale - 0.5);
  }
  return mode == "pytorch_half_pixel" && to == 1 ? 0 : (at + 0.5F) / scale - 0.5F;
}

double nearest(const std::string& rounding, double position) {
  if (rounding == "floor" || rounding == "ceil") {
    return rounding == "floor" ? std::floor(position) : std::ceil(position);
  }
  // A position that should be a half may miss it by a rounding. ONNX Runtime allows this much for that.
  constexpr double kHalf = 0.5 + 1e-6;
  return rounding == "round_prefer_floor" ? std::ceil(position - kHalf) : std::floor(position + kHalf);
}

/// A tent, or Keys's cubic.
double filter_weight(const Method& method, double distance) {
  const double a = method.cubic_a;
  if (method.mode == "linear") return std::max(1 - distance, 0.0);
  if (distance <= 1) return ((a + 2) * distance - (a + 3)) * distance * distance + 1;
  return distance < 2 ? a * (distance - 1) * (distance - 2) * (distance - 2) : 0;
}

struct Tap {
  double source;
  double weight;
};

/// The pixels that a new one is interpolated from. They may lie outside the image, which its edge then stands
/// for. Every position has as many, and none has a weight of 0, which would turn an infinity or a NaN into a
/// NaN.
std::vector<Tap> taps_for(const Method& method, const Stretch& s, int64_t position) {
  const double squeeze = method.antialias ? std::min(s.scale, 1.0) : 1;
  const double reach = std::ceil((method.mode == "linear" ? 1 : 2) / squeeze);
  const double centre = source_position(method, s, position);
  std::vector<Tap> taps(2 * static_cast<size_t>(reach));
  double total = 0;
  for (double source = std::floor(centre) - reach; Tap & tap : taps) {
    source += 1;
    const bool excluded = method.exclude_outside && (source < 0 || source > s.from - 1);
    tap = {source, excluded ? 0 : filter_weight(method, std::abs(source - centre) * squeeze)};
    total += tap.weight;
  }
  for (Tap& tap : taps) tap.weight /= total;
  for (Tap& tap : taps) {
    if (tap.weight != 0) continue;
    Tap& heaviest = *std::ranges::max_element(taps, {}, &Tap::weight);
    heaviest.weight /= 2;
    tap = heaviest;
  }
  return taps;
}

Edge interpolate(Edge x, const Shape& shape, const Method& method, const Stretch& s) {
  std::vector<double> positions;
  std::vector<double> weights;
  for (int64_t at = 0; at < shape[s.dimension]; ++at) {
    for (const auto [source, weight] : taps_for(method, s, at)) {
      positions.push_back(std::clamp(source, 0.0, s.from - 1));
      weights.push_back(weight);
    }
  }
  const Axis tap{"t", std::ssize(weights) / shape[s.dimension]};
  const Shape table{shape[s.dimension], tap.extent};
  const Computation computation =
      operators::tabulate(shape, {{"x", x.shape()}, {"at", table}, {"w", table}},
                          [&](const Indices& at) {
                            const Indices entry{at[s.dimension], tap.symbol()};
                            return gather("x", at, s.dimension, load("at", entry)) * load("w", entry);
                          },
                          {tap});
  return add_node("resize", computation,
                  {x, add_constant(*x.graph, table, positions), add_constant(*x.graph, table, weights)});
}

/// For a dimension that varies. By a whole factor, each old position gives as many new ones, and all in the
/// same way.
Edge enlarge(Edge x, const Method& method, const Stretch& s) {
  static const std::set<std::string> periodic{"asymmetric", "half_pixel", "pytorch_half_pixel"};
  if (s.scale == 1 && s.crop_start == 0 && s.crop_end == 1) return x;
  if (s.scale != std::floor(s.scale) || !periodic.contains(method.coordinates) || method.exclude_outside)
    throw SizeVaries("it resizes a dimension that varies, and not by a whole factor in a regular way");
  const auto factor = static_cast<int64_t>(s.scale);
  Shape shape = x.shape();
  shape.insert(shape.begin() + static_cast<ptrdiff_t>(s.dimension) + 1, factor);
  const Edge phases = tabulate("resize", shape, {x}, [&](Indices at) {
    const Formula old = at[s.dimension], phase = at[s.dimension + 1];
    at.erase(at.begin() + static_cast<ptrdiff_t>(s.dimension) + 1);
    const auto read = [&](const Formula& offset) {
      at[s.dimension] = offset.is(0) ? old : max(min(old + offset, x.size(s.dimension) - 1), 0);
      return load_or(0, "x", at);
    };
    const auto by_phase = [&](const std::function<Value(int64_t)>& value) {
      Value chosen = value(0);
      for (int64_t p = 1; p < factor; ++p) chosen = select(Value::index(equal(phase, p)), value(p), chosen);
      return chosen;
    };
    if (method.mode == "nearest")
      return by_phase(
          [&](int64_t p) { return read(nearest(method.rounding, source_position(method, s, p))); });
    Value sum = 0;
    for (size_t t = 0; t < taps_for(method, s, 0).size(); ++t) {
      const auto tap = [&](int64_t p) { return taps_for(method, s, p)[t]; };
      Value pixel = read(tap(0).source);
      for (int64_t p = 1; p < factor; ++p) {
        if (tap(p).source != tap(p - 1).source)
          pixel = select(Value::index(less(phase, p)), pixel, read(tap(p).source));
      }
      sum = sum + pixel * by_phase([&](int64_t p) { return static_cast<float>(tap(p).weight); });
    }
    return sum;
  });
  shape = x.shape();
  shape[s.dimension] *= factor;
  return reshape(phases, shape);
}

}  // namespace

Edges convert_resize(NodeReader& node) {
  Method method = read_method(node);
  Edge x = method.mode == "nearest" ? node.input(0) : node.floats(0);
  Edges outside;
  for (const Stretch& s : read_stretches(node, method)) {
    if (!(s.from >= 1 && s.to >= 1 && s.scale > 0 && std::max(s.from, s.to) <= kMaxDimensionLength)) {
      throw InputError(fmt::format("cannot resize a dimension from {} to {}; each must be from 1 to {}",
                                   s.from, s.to, kMaxDimensionLength));
    }
    if (node.opset() < 11) method.rounding = s.scale < 1 ? "ceil" : "floor";
    if (x.size(s.dimension).varies()) {
      x = enlarge(x, method, s);
      continue;
    }
    Shape shape = x.shape();
    shape[s.dimension] = static_cast<int64_t>(s.to);
    std::vector<double> picks;
    std::vector<double> beyond;
    for (int64_t at = 0; at < shape[s.dimension]; ++at) {
      const double position = source_position(method, s, at);
      if (!std::isfinite(position)) throw InputError("its region is not finite");
      picks.push_back(std::clamp(nearest(method.rounding, position), 0.0, s.from - 1));
      beyond.push_back(position < 0 || position > s.from - 1 ? 1 : 0);
    }
    if (s.scale == 1 && s.crop_start == 0 && s.crop_end == 1) continue;
    x = method.mode == "nearest"
            ? take(x, add_constant(node.graph(), {std::ssize(picks)}, picks, DataType::Int32), s.dimension,
                   "a position")
            : interpolate(x, shape, method, s);
    Shape along(x.rank() - s.dimension, 1);
    along.front() = std::ssize(beyond);
    if (method.coordinates == "tf_crop_and_resize") {
      outside.push_back(add_constant(node.graph(), along, beyond));
    }
  }
  for (const Edge& mask : outside) {
    x = map("bias", {x, mask}, [&](const Values& v) { return select(v[1], method.extrapolation, v[0]); });
  }
  return {x};
}

}  // namespace runnel::onnx_import
