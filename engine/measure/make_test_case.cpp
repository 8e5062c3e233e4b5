#include "engine/measure/make_test_case.h"

#include <algorithm>

#include "engine/tensor/reference.h"
#include "engine/tensor/serialize.h"

namespace runnel {
namespace {

/// The reference does this many operations in a few hundredths of a second.
constexpr double kReferenceFlops = 1e6;
constexpr double kFewestSamples = 64;
constexpr double kMostSamples = 4096;

std::set<int64_t> corners_of(const Shape& shape) {
  std::set<int64_t> corners{0};
  for (const int64_t size : shape) {
    std::set<int64_t> deeper;
    for (const int64_t corner : corners) deeper.insert({corner * size, corner * size + size - 1});
    corners = std::move(deeper);
  }
  return corners;
}

}  // namespace

TestCase make_test_case(const Computation& computation, bool cold_constants) {
  TestCase test;
  test.key = computation_key(computation);
  test.cold_constants = cold_constants;
  test.output_elements = element_count(computation.output().shape);
  for (const Tensor& tensor : computation.arguments()) {
    test.arguments.push_back({element_count(tensor.shape), tensor.role == Role::Constant});
  }

  const double flops_each =
      std::max(flop_count(computation) / static_cast<double>(test.output_elements), 1.0);
  const auto samples =
      static_cast<int64_t>(std::clamp(kReferenceFlops / flops_each, kFewestSamples, kMostSamples));
  std::set<int64_t> offsets = corners_of(computation.output().shape);
  for (int64_t sample = 0; sample < std::min(samples, test.output_elements); ++sample) {
    const uint64_t drawn =
        scramble(static_cast<uint64_t>(sample)) % static_cast<uint64_t>(test.output_elements);
    offsets.insert(test.output_elements <= samples ? sample : static_cast<int64_t>(drawn));
  }
  Reference reference(computation, test_value);
  for (const int64_t offset : offsets) {
    test.sample_offsets.push_back(offset);
    test.sample_values.push_back(static_cast<float>(reference.at(offset)));
  }
  return test;
}

}  // namespace runnel
