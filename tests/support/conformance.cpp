#include "tests/support/conformance.h"

#include <fmt/format.h>

#include <cmath>

#include "engine/graph/onnx/import.h"
#include "tests/support/models.h"

namespace runnel::testing {
namespace fs = std::filesystem;
namespace {

std::vector<fs::path> numbered(const fs::path& folder, const std::string& stem, const std::string& ending) {
  std::vector<fs::path> paths;
  for (fs::path path; fs::exists(path = folder / fmt::format("{}_{}{}", stem, paths.size(), ending));) {
    paths.push_back(path);
  }
  return paths;
}

std::string difference(const HostTensor& actual, const HostTensor& expected) {
  if (actual.shape != expected.shape) {
    return fmt::format("shape {}, not {}", shape_text(actual.shape), shape_text(expected.shape));
  }
  if (actual.type != expected.type) return fmt::format("type {}", facts_of(actual.type).name);
  const std::vector<double> got = actual.doubles();
  const std::vector<double> wanted = expected.doubles();
  const double tolerance = actual.type == DataType::Bfloat16 ? 0x1p-6 : 1e-3;
  double largest = 0;
  for (const double value : wanted) {
    largest = std::isfinite(value) ? std::max(largest, std::abs(value)) : largest;
  }
  for (size_t at = 0; at < got.size(); ++at) {
    const bool close = is_floating(actual.type) && std::isfinite(wanted[at]) &&
                       std::abs(got[at] - wanted[at]) <= tolerance * std::abs(wanted[at]) + 1e-6 * largest;
    if (!close && got[at] != wanted[at] && !(std::isnan(got[at]) && std::isnan(wanted[at]))) {
      return fmt::format("element {} is {}, not {}", at, got[at], wanted[at]);
    }
  }
  return {};
}

/// Whether a case is one that ONNX shipped with outputs which it has corrected since. The cast cut bits off,
/// Attention followed an earlier specification, and the product wrapped around where it should saturate.
bool is_outdated(const std::string& name, const fs::path& folder) {
  static const std::set<std::string> names{
      "node/test_attention_3d_with_past_and_present_qk_matmul_bias",
      "node/test_attention_3d_with_past_and_present_qk_matmul_softcap",
      "node/test_attention_4d_with_past_and_present_qk_matmul_bias",
      "node/test_attention_4d_with_past_and_present_qk_matmul_bias_3d_mask",
      "node/test_attention_4d_with_past_and_present_qk_matmul_bias_3d_mask_causal",
      "node/test_attention_4d_with_past_and_present_qk_matmul_bias_4d_mask",
      "node/test_attention_4d_with_past_and_present_qk_matmul_bias_4d_mask_causal",
      "node/test_attention_4d_with_qk_matmul_bias",
      "node/test_attention_4d_with_qk_matmul_softcap",
      "node/test_qlinearmatmul_2D_int8_float16",
      "node/test_qlinearmatmul_2D_int8_float32",
      "node/test_qlinearmatmul_3D_int8_float16",
      "node/test_qlinearmatmul_3D_int8_float32"};
  return names.contains(name) ||
         (name == "node/test_cast_FLOAT_to_BFLOAT16" &&
          read_onnx_tensor(folder / "test_data_set_0/output_0.pb").type == DataType::Uint16);
}

std::string run_case(const fs::path& folder) {
  for (const fs::path& set : numbered(folder, "test_data_set", "")) {
    GivenInputs given;
    for (const fs::path& input : numbered(set, "input", ".pb")) {
      given.add("", input, [input] { return read_onnx_tensor(input); });
    }
    const std::vector<HostTensor> outputs = run_untuned({folder / "model.onnx"}, given);
    const std::vector<fs::path> expected = numbered(set, "output", ".pb");
    if (outputs.size() != expected.size()) return "the wrong number of outputs";
    for (size_t o = 0; o < outputs.size(); ++o) {
      const std::string fault = difference(outputs[o], read_onnx_tensor(expected[o]));
      if (!fault.empty()) return fmt::format("output {}: {}", o, fault);
    }
  }
  return {};
}

}  // namespace

Conformance run_conformance(const fs::path& root) {
  Conformance result;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(root)) {
    const fs::path& folder = entry.path();
    if (!entry.is_directory() || !fs::exists(folder / "model.onnx") ||
        !fs::exists(folder / "test_data_set_0")) {
      continue;
    }
    const std::string name = folder.lexically_relative(root);
    if (is_outdated(name, folder)) continue;
    try {
      const std::string fault = run_case(folder);
      if (fault.empty()) ++result.passed;
      if (!fault.empty()) result.wrong[name] = fault;
    } catch (const InputError& error) {
      result.refused[name] = error.what();
    } catch (const std::exception& error) {
      result.wrong[name] = error.what();
    }
  }
  return result;
}

}  // namespace runnel::testing
