#include "engine/io/samples.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "engine/io/npy.h"
#include "engine/runtime/c/checksum.h"
#include "engine/support/hash.h"
#include "engine/support/text.h"

namespace runnel {
namespace {

std::vector<std::string> input_names(const Graph& graph) {
  std::vector<std::string> names;
  names.reserve(graph.inputs.size());
  for (const ValueId input : graph.inputs) names.push_back(graph.values[input].name);
  return names;
}

/// Files whose names start with a dot are what an operating system leaves beside the real ones.
std::set<std::filesystem::path> sample_files(const std::filesystem::path& folder) {
  std::error_code error;
  std::set<std::filesystem::path> files;
  for (const auto& entry : std::filesystem::directory_iterator(folder, error)) {
    const std::filesystem::path& file = entry.path();
    if (as_keyword(file.extension().string()) == ".npz" && !file.filename().string().starts_with('.'))
      files.insert(file);
  }
  if (error)
    throw InputError(
        fmt::format("cannot read the folder of samples '{}': {}", folder.string(), error.message()));
  return files;
}

/// `hash` gets that of its arrays.
GivenInputs read_sample(const std::filesystem::path& file, const Graph& graph, uint64_t& hash) {
  std::map<std::string, HostTensor> arrays = read_npz(file);
  try {
    if (arrays.empty()) throw InputError("it has no array");
    GivenInputs inputs;
    for (auto& [name, array] : arrays) {
      hash = hash_combine(hash, stable_hash(name + shape_text(array.shape)));
      hash = hash_combine(hash, checksum_of(array.bytes.data(), array.bytes.size()));
      inputs.add(name, name + ".npy", [held = std::move(array)]() mutable { return std::move(held); });
    }
    inputs.assign(input_names(graph), [](const std::string&) { return false; });
    inputs.for_inputs(graph, inputs.sizes_for(graph));
    return inputs;
  } catch (const InputError& error) {
    throw InputError(fmt::format("the sample '{}' does not fit the model: {}", file.string(), error.what()));
  }
}

}  // namespace

Samples read_samples(const std::filesystem::path& folder, const Graph& graph) {
  Samples samples;
  std::set<uint64_t> hashes;
  for (const std::filesystem::path& file : sample_files(folder)) {
    uint64_t hash = 0;
    GivenInputs inputs = read_sample(file, graph, hash);
    if (hashes.insert(hash).second) samples.all.push_back({file.string(), std::move(inputs)});
  }
  if (samples.all.size() < 2) {
    throw InputError(
        fmt::format("'{}' has {}, and a tolerance needs two that differ at least: one to choose on, and one "
                    "to confirm on. {}",
                    folder.string(), samples.all.empty() ? "no sample" : "only one distinct sample",
                    how_to_make_samples(graph)));
  }
  uint64_t all = 0;
  for (const uint64_t hash : hashes) all = hash_combine(all, hash);
  samples.fingerprint = fmt::format("{:016x}", all);
  return samples;
}

std::string how_to_make_samples(const Graph& graph) {
  return fmt::format(
      "Save about 16 real inputs into a folder, each as in numpy.savez(\"samples/0.npz\", **feed), where "
      "feed has an "
      "array for each of these names: {}",
      printable(fmt::format("{}", fmt::join(input_names(graph), ", "))));
}

}  // namespace runnel
