#include <algorithm>
#include <array>
#include <cmath>
#include <random>

#include "engine/graph/edge_operators.h"
#include "engine/support/hash.h"
#include "sessions/training/collection.h"

namespace runnel {
namespace {

using operators::Window;

/// The label of the node whose task is wanted. Others only give it its layouts.
constexpr const char* kLayer = "layer";

/// Draws one small graph around a layer.
class Drawing {
 public:
  Drawing(uint64_t seed, DataType type) : random_(seed), type_(type) {}

  Graph graph_of(size_t number) {
    using Kind = Edge (Drawing::*)();
    static constexpr std::array<Kind, 15> kKinds{
        &Drawing::dense,       &Drawing::convolution, &Drawing::pointwise,   &Drawing::depthwise,
        &Drawing::matmul,      &Drawing::rows,        &Drawing::convolution, &Drawing::dense,
        &Drawing::pool,        &Drawing::pointwise,   &Drawing::volume,      &Drawing::transposed,
        &Drawing::convolution, &Drawing::dense,       &Drawing::elementwise};
    graph_.outputs = {(this->*kKinds[number % kKinds.size()])().id};
    return std::move(graph_);
  }

  bool chance(double share) { return static_cast<double>(random_() % 1000) < share * 1000; }

 private:
  /// Evenly in the logarithm.
  int64_t size(int64_t low, int64_t high, int64_t multiple = 1) {
    const double place = static_cast<double>(random_() % 1000) / 999;
    const double drawn =
        static_cast<double>(low) * std::pow(static_cast<double>(high) / static_cast<double>(low), place);
    return std::max<int64_t>(std::llround(drawn / static_cast<double>(multiple)), 1) * multiple;
  }
  int64_t width(int64_t low, int64_t high) { return size(low, high, chance(0.5) ? 32 : chance(0.8) ? 8 : 1); }

  Edge input(const Shape& shape) {
    graph_.inputs.push_back(graph_.add_value({"input" + std::to_string(graph_.inputs.size()), shape, type_}));
    return {&graph_, graph_.inputs.back()};
  }

  Edge weights(const Shape& shape) {
    return {&graph_, graph_.add_value({.name = "weights",
                                       .shape = shape,
                                       .type = type_,
                                       .constant = Constant::seeded(element_count(shape), 0, type_)})};
  }

  Edge with_weights(const std::string& label, const Computation& computation, Edge x) {
    return add_node(label, computation, {x, weights(computation.tensor("w").shape)});
  }

  Edge mix_channels(Edge x) {
    const Edge y = with_weights(
        "neighbour", operators::convolution(x.shape(), x.size(1), std::vector<Window>(x.rank() - 2)), x);
    graph_.nodes.back().prefers_channels_last = true;
    return y;
  }

  /// Never square, as the images of public benchmarks are.
  Edge image(int64_t channels, int64_t longest, size_t dimensions = 2) {
    const int64_t side = size(5, longest);
    Shape shape{chance(0.85) ? 1 : size(2, 8), channels, side + size(1, 1 + side / 3), side};
    if (dimensions == 3) shape.insert(shape.begin() + 2, size(2, 12));
    inside_network_ = chance(0.7);
    return inside_network_ && channels > 4 ? mix_channels(input(shape)) : input(shape);
  }

  /// Follows the node that slides over an image.
  Edge finish_image(Edge y, bool filters) {
    graph_.nodes.back().prefers_channels_last = true;
    if (!inside_network_) return y;
    if (filters) {
      y = add_bias(y, per_channel(weights({y.size(1)}), y));
      if (chance(0.25)) y = sum_of(y, mix_channels(input(y.shape())));
      if (chance(0.8)) y = map("relu", {y}, [](const Values& v) { return max(v[0], 0); });
    }
    return mix_channels(y);
  }

  static std::vector<Window> windows(size_t dimensions, int64_t taps, int64_t stride) {
    return {dimensions, Window{taps, stride, 1, (taps - 1) / 2, (taps - 1) / 2}};
  }

  Edge filter(Edge x, int64_t filters, int64_t taps, int64_t groups = 1) {
    const std::vector<Window> sliding =
        windows(x.rank() - 2, taps, chance(x.size(1) <= 4 ? 0.8 : 0.25) ? 2 : 1);
    return finish_image(with_weights(kLayer, operators::convolution(x.shape(), filters, sliding, groups), x),
                        true);
  }

  Edge convolution() {
    const bool is_stem = chance(0.15);
    const Edge x = is_stem ? image(size(1, 4), 240) : image(width(16, 600), 72);
    return filter(x, width(16, is_stem ? 96 : 600), chance(is_stem ? 0.4 : 0.9) ? 3 : chance(0.5) ? 5 : 7);
  }

  Edge pointwise() {
    const Edge x = image(width(16, 2200), 100);
    return filter(x, width(16, 2200), 1);
  }

  Edge depthwise() {
    const Edge x = image(width(24, 1000), 110);
    return filter(x, x.size(1), chance(0.8) ? 3 : 5, x.size(1));
  }

  Edge volume() {
    const Edge x = image(width(16, 256), 30, 3);
    return filter(x, width(16, 256), 3);
  }

  Edge transposed() {
    const Edge x = image(width(32, 512), 30);
    const Computation computation =
        operators::transposed_convolution(x.shape(), width(3, 256), windows(2, 4, 2));
    return finish_image(with_weights(kLayer, computation, x), true);
  }

  Edge pool() {
    const Edge x = image(width(16, 256), 120);
    const operators::Pooling pooling = chance(0.7) ? operators::Pooling::Max : operators::Pooling::Average;
    return finish_image(add_node(kLayer, operators::pool(x.shape(), windows(2, size(2, 3), 2), pooling), {x}),
                        false);
  }

  Edge dense() {
    const Shape s{chance(0.15) ? 1 : size(8, 400), width(128, 5000), width(128, 5000)};
    Edge y = with_weights(kLayer, operators::dense(s[0], s[1], s[2]), input({s[0], s[2]}));
    if (chance(0.6)) y = add_bias(y, weights({s[1]}));
    if (chance(0.25)) return sum_of(y, input(y.shape()));
    return chance(0.3) ? map("gelu", {y}, [](const Values& v) { return v[0] * (erf(v[0]) + 1); }) : y;
  }

  Edge matmul() {
    const Shape s{size(2, 32), size(24, 300), width(32, 300), width(32, 300)};
    const bool transposes = chance(0.5);
    const Edges operands{input({s[0], s[1], s[3]}),
                         input(transposes ? Shape{s[0], s[2], s[3]} : Shape{s[0], s[3], s[2]})};
    return add_node(kLayer, operators::matmul(operands[0].shape(), operands[1].shape(), false, transposes),
                    operands);
  }

  Edge rows() {
    const Edge x = input({size(40, 4000), width(40, 4000)});
    return add_node(
        kLayer, chance(0.5) ? operators::softmax(x.shape(), {1}) : operators::layer_norm(x.shape(), 1, 1e-5F),
        {x});
  }

  Edge elementwise() {
    const Shape shape{size(20, 1000), width(64, 4000)};
    const Edges operands{input(shape), chance(0.5) ? input(shape) : weights({shape[1]})};
    if (chance(0.5)) return map(kLayer, operands, [](const Values& v) { return v[0] + v[1]; });
    return map(kLayer, operands, [](const Values& v) { return v[1] / (exp(v[0]) + 1); });
  }

  std::mt19937_64 random_;
  DataType type_;
  Graph graph_;
  bool inside_network_ = false;
};

/// Long enough to time well, and short enough to time thousands.
bool is_of_handy_size(const Task& task, const Target& target) {
  const double arithmetic_ms = task.flops / target.nominal_gflops() / 1e6;
  const int64_t most_bytes = int64_t{target.has_own_memory() ? 256 : 24} << 20;
  return arithmetic_ms < 3 && task.flops > 1e5 && task.bytes() < most_bytes;
}

}  // namespace

Task generate_task(size_t number, uint64_t seed, const Target& target) {
  for (uint64_t attempt = 0;; ++attempt) {
    // Every other task of a GPU is for its tensor cores.
    const bool is_narrow = target.has_own_memory() && number % 2 == 1;
    Drawing drawing(hash_combine(hash_combine(seed, number), attempt),
                    is_narrow ? DataType::Float16 : DataType::Float32);
    for (Task& task : partition(drawing.graph_of(number), target).tasks) {
      if (!task.name.starts_with(kLayer) || !is_of_handy_size(task, target)) continue;
      task.count = 1;
      task.cold_constants = task.constant_bytes() > 0 && drawing.chance(0.5);
      return task;
    }
  }
}

}  // namespace runnel
