#pragma once

#include <filesystem>

#include "engine/graph/partition.h"
#include "engine/graph/rounding.h"

/// Models whose products are rounded, and samples for them.
namespace runnel::testing {

/// Products of misfit sizes, as expression files by name: dense layers, convolutions, heads, slices and
/// ranges.
const std::map<std::string, std::string>& products_to_round();

/// As if a tolerance had chosen `method` for each product.
Partition with_method(Graph graph, const std::string& method, const Target& target);

/// Writes an ONNX model of three dense layers with the input `x` of [rows, 256], the scores `y` and their
/// `classes`. The second layer adds little to a residual, so it matters least. `seed` decides the weights.
void save_classifier(const std::filesystem::path& file, uint64_t seed = 0, bool has_scores = true);
HostTensor classifier_input(uint64_t seed, int64_t rows = 24);
/// Fills a folder with so many of those.
void save_classifier_samples(const std::filesystem::path& folder, int count);

void write_npz(const std::filesystem::path& file, const std::map<std::string, HostTensor>& arrays);

}  // namespace runnel::testing
