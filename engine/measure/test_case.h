#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "engine/support/hash.h"

namespace runnel {

/// An element of a test input. Both sides of the worker's channel compute it, so no input travels.
/// It is a multiple of 1/32 in [-1, 1] other than 0: sums of products are then exact in any order.
constexpr float test_value(size_t argument, int64_t offset) {
  const uint64_t bits = hash_combine(argument, static_cast<uint64_t>(offset));
  const auto step = static_cast<int>(bits % 64) - 32;
  return static_cast<float>(step < 0 ? step : step + 1) / 32;
}

/// What a worker needs to check and time the kernels of one task.
struct TestCase {
  struct Argument {
    int64_t elements;
    bool constant;
  };

  std::string key;
  std::vector<Argument> arguments;
  int64_t output_elements = 0;
  /// Some output elements, with the reference evaluator's values for them. The values do not travel.
  std::vector<int64_t> sample_offsets;
  std::vector<float> sample_values;
  bool cold_constants = false;
  bool follows_others = false;  ///< On a CPU: each run starts from the caches that another kernel leaves.
};

/// The position of the first value that is not as expected, if any. Values agree within 1e-4 of the
/// expected one plus the root mean square of all; NaN agrees only with NaN.
std::optional<size_t> first_mismatch(std::span<const float> actual, std::span<const float> expected);

}  // namespace runnel
