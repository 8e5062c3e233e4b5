#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "engine/support/hash.h"
#include "engine/tensor/element.h"

namespace runnel {

struct Computation;

/// The elements of a test input: `count` multiples of `step`, from `lowest` times that. Both sides of the
/// worker's channel compute them, so no input travels. A range around 0 leaves it out, since 0 hides its
/// partner. With the usual values, those of 1/32 in [-1, 1], sums of products are exact in any order.
struct TestValues {
  int64_t lowest = -32;
  int64_t count = 64;
  float step = 0x1p-5F;
  /// If not 0, each is also multiplied by a factor of its own from 2^-octaves to 1, which fills all its bits.
  int octaves = 0;

  bool operator==(const TestValues&) const = default;

  constexpr float at(size_t argument, int64_t offset) const {
    const uint64_t bits = hash_combine(argument, static_cast<uint64_t>(offset));
    const int64_t multiple = lowest + static_cast<int64_t>(bits % static_cast<uint64_t>(count));
    const float value = static_cast<float>(lowest < 0 && multiple >= 0 ? multiple + 1 : multiple) * step;
    if (octaves == 0) return value;
    const float fraction = static_cast<float>(bits >> 41U | 1U << 23U) * 0x1p-24F;
    return value * fraction / static_cast<float>(1U << (bits >> 24U) % static_cast<uint64_t>(octaves));
  }
};

constexpr double kUsualTolerance = 1e-4;

/// What a worker needs to check and time the kernels of one task.
struct TestCase {
  struct Argument {
    int64_t elements;
    bool constant;
    TestValues values{};
    DataType type = DataType::Float32;

    bool operator==(const Argument&) const = default;
    Exact at(size_t argument, int64_t offset) const { return nearest_in(type, values.at(argument, offset)); }
  };

  std::string key;
  std::vector<Argument> arguments;
  int64_t output_elements = 0;
  DataType output_type = DataType::Float32;
  /// Some output elements, with the reference evaluator's values for them. The values do not travel.
  std::vector<int64_t> sample_offsets;
  std::vector<double> sample_values;
  std::shared_ptr<const Computation> computation;  ///< For the reference. It does not travel either.
  double tolerance = kUsualTolerance;              ///< It is 0 for integers.
  /// The kernel rounds floats to whole numbers. Another order of its sums may then tip a few of them over.
  bool has_steps = false;
  bool is_mostly_one_value = false;  ///< No inputs were found under which the samples tell much.
  bool cold_constants = false;
  bool follows_others = false;  ///< On a CPU: each run starts from the caches that another kernel leaves.
};

/// Values agree within `relative` of the expected one plus the root mean square of all that are expected.
class Tolerance {
 public:
  Tolerance(double relative, std::span<const double> expected);

  /// NaN agrees only with NaN, and an infinity with itself. `extra` is allowed on top.
  bool admits(double actual, double expected, double extra = 0) const;

 private:
  double relative_;
  double scale_ = 0;
};

}  // namespace runnel
