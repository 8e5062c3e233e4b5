#pragma once

#include <filesystem>
#include <map>
#include <string>

namespace runnel::testing {

/// Where Debian's libonnx-testdata puts ONNX's own test cases.
constexpr const char* kConformanceFolder = "/usr/share/libonnx-testdata/data";

struct Conformance {
  int passed = 0;
  /// By case: the message of the refusal, or what was wrong.
  std::map<std::string, std::string> refused, wrong;
};

/// Runs every folder under `root` that has a model.onnx and test_data_set_N on the CPU, untuned. Floats must
/// agree as ONNX's own runner asks, within 1e-3 of each value (2^-6 for bfloat16), plus 1e-6 of the largest;
/// all else exactly.
Conformance run_conformance(const std::filesystem::path& root);

/// Each case again, with a length of its inputs turned into a range. One compiled model must then agree with
/// a model for each size alone, at the case's own size and at others. A case tries so many of its `lengths`.
Conformance run_conformance_over_ranges(const std::filesystem::path& root, size_t lengths);

}  // namespace runnel::testing
