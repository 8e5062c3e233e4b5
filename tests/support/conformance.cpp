#include "tests/support/conformance.h"

#include <fmt/format.h>

#include <onnx/onnx_pb.h>

#include <cmath>

#include "engine/import/onnx/import.h"
#include "engine/support/files.h"
#include "engine/support/hash.h"
#include "engine/target/host_cpu.h"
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

/// The dimensions that become a range: those of one length, in all inputs or only in the first.
struct Opening {
  int64_t length;
  bool is_in_all;

  std::string model_in(const fs::path& folder) const {
    onnx::ModelProto model;
    ensure(model.ParseFromString(read_file(folder / "model.onnx")), "a case has no model");
    for (onnx::ValueInfoProto& input : *model.mutable_graph()->mutable_input()) {
      if (!input.type().tensor_type().has_shape()) continue;
      for (auto& dimension : *input.mutable_type()->mutable_tensor_type()->mutable_shape()->mutable_dim()) {
        if (dimension.dim_value() == length) dimension.set_dim_param("n");
      }
      if (!is_in_all) break;
    }
    return model.SerializeAsString();
  }

  /// The elements repeat, or are cut off.
  GivenInputs resized(std::vector<HostTensor> inputs, int64_t size) const {
    for (HostTensor& input : std::span(inputs).first(is_in_all ? inputs.size() : 1)) {
      std::ranges::replace(input.shape, Size(length), Size(size));
      const size_t bytes = element_count(input.shape) * size_of(input.type);
      while (input.bytes.size() < bytes) input.bytes += input.bytes;
      input.bytes.resize(bytes);
    }
    return inputs_of(inputs);
  }
};

std::string run_over_range(const fs::path& file, const std::vector<HostTensor>& inputs, Opening opening,
                           SizeRange range) {
  const Target target = probe_host_cpu(1);
  GivenInputs given = inputs_of(inputs);
  given.keep_ranges();
  const Partition partition = load_workload({file, {{"n", range}}}, target, given);
  CompiledModel model(partition, apply_schedules(partition.tasks, target, nullptr), target);
  for (const int64_t size : std::set{range.low, opening.length, opening.length + 1, range.high}) {
    given = opening.resized(inputs, size);
    std::vector<HostTensor> expected;
    try {
      load_graph({file}, given);  // It hands the tensors to the inputs.
      expected = run_untuned({file}, given);
    } catch (const InputError&) {
      if (size == opening.length) throw;
      continue;  // Such as an index that lies beyond the shorter tensor.
    }
    try {
      const std::vector<HostTensor> outputs = outputs_of(model, partition.graph, given);
      for (size_t o = 0; o < outputs.size(); ++o) {
        const std::string fault = difference(outputs[o], expected.at(o));
        if (!fault.empty()) return fmt::format("{} as {}, output {}: {}", opening.length, size, o, fault);
      }
    } catch (const InputError& error) {
      return fmt::format("{} as {}: {}", opening.length, size, error.what());
    }
  }
  return {};
}

/// Throws `InputError` if none of the lengths can vary.
std::string run_case_over_ranges(const fs::path& folder, size_t most) {
  std::vector<HostTensor> inputs;
  std::map<uint64_t, Opening> openings;  // In an order that differs from case to case.
  const uint64_t seed = stable_hash(folder.filename().string());
  for (const fs::path& path : numbered(folder / "test_data_set_0", "input", ".pb")) {
    for (const int64_t length : inputs.emplace_back(read_onnx_tensor(path)).shape) {
      const bool is_in_all = inputs.size() > 1;
      if (length > 0) openings[hash_combine(seed, 2 * length + (is_in_all ? 1 : 0))] = {length, is_in_all};
    }
  }
  size_t followed = 0;
  std::string refusal = "it has no dimension";
  for (const auto& [order, opening] : openings) {
    const MemoryFile file(opening.model_in(folder));
    for (const int64_t low : std::set<int64_t>{0, 1, opening.length}) {
      try {
        std::string fault = run_over_range(file.path(), inputs, opening, {low, opening.length + 4});
        if (!fault.empty() || ++followed == most) return fault;
        break;
      } catch (const InputError& error) {
        refusal = error.what();
      }
    }
  }
  if (followed == 0) throw InputError(refusal);
  return {};
}

Conformance run_each(const fs::path& root, const std::function<std::string(const fs::path&)>& run) {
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
      const std::string fault = run(folder);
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

}  // namespace

Conformance run_conformance(const fs::path& root) { return run_each(root, run_case); }

Conformance run_conformance_over_ranges(const fs::path& root, size_t lengths) {
  return run_each(root, [&](const fs::path& folder) { return run_case_over_ranges(folder, lengths); });
}

}  // namespace runnel::testing
