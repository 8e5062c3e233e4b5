#include "tests/support/workloads.h"

#include <algorithm>
#include <numeric>

#include "engine/graph/partition.h"
#include "engine/import/operator_string.h"
#include "engine/support/error.h"
#include "engine/tensor/canonical.h"
#include "engine/tensor/compose.h"
#include "engine/tensor/operators.h"

namespace runnel::testing {
namespace {

class Maker {
 public:
  explicit Maker(std::mt19937_64& random, bool has_ranges = false)
      : random_(random), has_ranges_(has_ranges) {}

  Computation make(const std::string& kind) {
    Computation computation = base(kind);
    if (computation.has_tensor("w") && kind != "matmul" && pick({0, 1, 1, 1}) == 1) {
      if (!varies(computation.tensor("w").shape)) computation.tensor("w").role = Role::Constant;
    }
    if (coin()) computation = with_epilogue(computation);
    for (const char* name : {"x", "y"}) {
      std::vector<size_t> order(computation.tensor(name).shape.size());
      std::iota(order.begin(), order.end(), 0);
      if (order.size() > 2 && coin()) std::rotate(order.begin() + 1, order.begin() + 2, order.end());
      permute_tensor(computation, name, order);
    }
    return canonicalize(computation);
  }

 private:
  int64_t pick(const Shape& choices) { return choices[random_() % choices.size()]; }
  bool coin() { return random_() % 2 == 0; }
  /// With ranges, two sizes in three vary up to `high`.
  Size perhaps_varying(int64_t high, int64_t least = 0) {
    if (!has_ranges_ || random_() % 3 == 0) return high;
    return Size(Formula::size("size" + std::to_string(++named_), {std::max<int64_t>(least, coin() ? 1 : 0),
                                                                  std::max<int64_t>(high, least + 2)}));
  }
  int64_t small() { return pick({1, 2, 3, 5, 7}); }
  int64_t large() { return pick({1, 3, 8, 13, 17, 32, 37, 48, 67}); }

  std::vector<operators::Window> windows(size_t count) {
    std::vector<operators::Window> made(count);
    for (operators::Window& window : made) {
      window = {pick({1, 2, 3, 3}), pick({1, 1, 2, 3}), pick({1, 1, 2})};
      if (window.size > 1) window.pad_before = pick({0, 1});
      if (window.size > 1) window.pad_after = pick({0, 1});
    }
    return made;
  }

  Shape image(int64_t channels, size_t dimensions, int64_t shortest = 5) {
    Shape shape{perhaps_varying(pick({1, 1, 2})), channels};
    for (size_t d = 0; d < dimensions; ++d) {
      shape.push_back(
          perhaps_varying(d + 1 == dimensions ? pick({5, 7, 11, 19}) : pick({5, 6, 7}), shortest));
    }
    return shape;
  }

  Computation filter(size_t dimensions, Shape groups_inputs_filters,
                     decltype(operators::convolution)* make_filter) {
    const int64_t groups = groups_inputs_filters[0];
    const Shape x = image(groups * groups_inputs_filters[1], dimensions);
    return make_filter(x, groups * groups_inputs_filters[2], windows(dimensions), groups);
  }

  Computation base(const std::string& kind) {
    using namespace operators;
    Shape s{large(), large(), large(), small(), small()};
    // A mean of nothing is NaN, which would hide a wrong result.
    for (Size& size : s) size = perhaps_varying(size, kind == "reduce" || kind == "layer_norm" ? 1 : 0);
    if (kind == "dense") return dense(s[0], s[1], s[2]);
    if (kind == "matmul") {
      return coin() ? matmul({s[3], s[0], s[2]}, {s[3], s[2], s[1]})
                    : matmul({s[3], s[2], s[0]}, {s[1], s[2]}, true, true);
    }
    if (kind == "conv1d") return filter(1, {1, large(), large()}, convolution);
    if (kind == "conv2d") return filter(2, {1, pick({1, 3, 5, 33}), pick({1, 7, 19, 24})}, convolution);
    if (kind == "conv3d") return filter(3, {1, pick({1, 3}), pick({2, 9})}, convolution);
    if (kind == "long_rows") return dense(perhaps_varying(pick({7, 13})), pick({19, 67}), pick({512, 1031}));
    if (kind == "large_result") return dense(perhaps_varying(pick({131, 160})), pick({253, 256}), 16);
    if (kind == "winograd") {
      const size_t dimensions = coin() && coin() ? 3 : 2;
      const int64_t groups = pick({1, 1, 2});
      std::vector<Window> three(dimensions, {3});
      for (Window& window : three) window = {3, 1, 1, pick({0, 1, 1}), pick({0, 1, 1})};
      const Shape x = image(groups * pick({8, 11}), dimensions, 3);
      return convolution(x, groups * pick({8, 19}), three, groups);
    }
    if (kind == "grouped") return filter(2, {pick({2, 3}), small(), pick({1, 3, 9})}, convolution);
    if (kind == "depthwise") return filter(2, {pick({3, 13, 19}), 1, 1}, convolution);
    if (kind == "transposed") {
      return filter(2, {pick({1, 1, 2}), pick({1, 3}), pick({1, 5, 9})}, transposed_convolution);
    }
    if (kind == "softmax") return softmax({s[3], s[0], s[1]}, {random_() % 3});
    if (kind == "layer_norm") return layer_norm({s[3], s[4], s[0]}, random_() % 3, 0.5F);
    if (kind == "elementwise") {
      return elementwise({{"x", {s[3], s[0], s[1]}}, {"z", {s[0], 1}}},
                         [](const std::vector<Value>& v) { return min(v[0] * v[1], exp(v[0])); });
    }
    if (kind == "gather") return lookup({s[3], s[0], s[1]});
    if (kind == "reduce") {
      const std::set<size_t> dimensions{random_() % 3, random_() % 3, random_() % 3};
      return reduce({s[3], s[0], s[1]}, dimensions, static_cast<Reduction>(random_() % 3));
    }
    ensure(kind == "pool", "unknown kind of computation");
    const Shape x = image(pick({1, 5, 17}), 2);
    std::vector<Window> plain = windows(2);
    for (Window& window : plain) window.dilation = 1;
    const auto pooling = static_cast<Pooling>(random_() % 3);
    return pool(x, plain, pooling, coin());
  }

  /// Each position is 0 or 1, from the sign of an element, along one axis or along all.
  Computation lookup(const Shape& shape) {
    const size_t dimension = random_() % 3;
    const Axis tap{"t", small()};
    const bool sums = coin();
    const Formula along = operators::axes_for(shape)[random_() % 3].symbol();
    Shape table = shape;
    table[dimension] = 2;
    const auto element = [&](const std::vector<Formula>& at) {
      const Value position = less(load("z", {along + (sums ? tap.symbol() : 0)}), 0);
      return gather("x", at, dimension, position) *
             select(Value::index(less(at[1], 2)), tanh(position), abs(load("u", {at[2]})));
    };
    return operators::tabulate(shape, {{"x", table}, {"z", {80}}, {"u", {shape[2]}}}, element,
                               sums ? std::vector{tap} : std::vector<Axis>{});
  }

  static Computation with_epilogue(const Computation& producer) {
    const Shape& shape = producer.output().shape;
    Computation epilogue =
        operators::elementwise({{"x", shape}, {"bias", {shape.back()}}, {"skip", shape}},
                               [](const std::vector<Value>& v) { return max(v[0] + v[1], -2) + v[2]; });
    if (!shape.back().varies()) epilogue.tensor("bias").role = Role::Constant;
    return append_epilogue(producer, epilogue, "x").value();
  }

  std::mt19937_64& random_;
  bool has_ranges_;
  int named_ = 0;
};

}  // namespace

const std::vector<std::string>& computation_kinds() {
  static const std::vector<std::string> kinds{"dense",     "matmul",      "conv1d",      "conv2d", "conv3d",
                                              "grouped",   "depthwise",   "transposed",  "pool",   "reduce",
                                              "softmax",   "layer_norm",  "elementwise", "gather", "winograd",
                                              "long_rows", "large_result"};
  return kinds;
}

Computation awkward_computation(const std::string& kind, std::mt19937_64& random) {
  return Maker(random).make(kind);
}

Computation awkward_range(const std::string& kind, std::mt19937_64& random) {
  for (;;) {
    Computation computation = Maker(random, true).make(kind);
    if (!computation.sizes().empty()) return computation;
  }
}

std::vector<SizeValues> sizes_to_check(const NamedSizes& sizes, std::mt19937_64& random) {
  std::vector<SizeValues> points{smallest_of(sizes), largest_of(sizes), {}, {}, {}, largest_of(sizes)};
  for (const auto& [name, range] : sizes) {
    points[2][name] = std::clamp<int64_t>(1, range.low, range.high);
    for (const size_t p : {3, 4})
      points[p][name] = std::uniform_int_distribution(range.low, range.high)(random);
  }
  const auto& [lone, range] = *std::next(sizes.begin(), static_cast<ptrdiff_t>(random() % sizes.size()));
  points[5][lone] = range.low;
  return points;
}

Computation operator_task(const std::string& text) {
  GivenInputs none;
  return partition(parse_operator(text, none), example_cpu()).tasks.at(0).computation;
}

std::vector<std::vector<float>> random_arguments(const Computation& computation, std::mt19937_64& random,
                                                 bool integers) {
  std::vector<std::vector<float>> arguments;
  for (const Tensor& tensor : computation.arguments()) {
    std::vector<float>& values =
        arguments.emplace_back(Constant::seeded(element_count(tensor.shape), random()).floats());
    for (float& value : values) value = integers ? std::round(4 * value) : value;
  }
  return arguments;
}

double relative_error(std::span<const float> actual, std::span<const double> expected) {
  ensure(actual.size() == expected.size(), "the outputs differ in size");
  double largest = 1e-3;
  double error = 0;
  for (size_t at = 0; at < actual.size(); ++at) {
    if (!std::isfinite(actual[at] - expected[at])) return std::numeric_limits<double>::infinity();
    largest = std::max(largest, std::abs(expected[at]));
    error = std::max(error, std::abs(actual[at] - expected[at]));
  }
  return error / largest;
}

Target example_cpu() {
  return {DeviceKind::Cpu, "example", 3, {"avx512", 4, 32 << 10, 1 << 20, 32 << 20, 2}};
}

Target example_gpu() { return gpu_preset("a100"); }

}  // namespace runnel::testing
