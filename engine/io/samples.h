#pragma once

#include <filesystem>

#include "engine/graph/given_inputs.h"

namespace runnel {

/// Real inputs of a model, on which a tolerance is judged.
struct Samples {
  struct Sample {
    std::string file;
    GivenInputs inputs;
  };
  std::vector<Sample> all;  ///< By their files' names. Of several with the same arrays, only the first.
  std::string fingerprint;
};

/// Reads each `.npz` file in the folder. Throws `InputError` that names the file and the input if one does
/// not fit the graph, or if there are fewer than two.
Samples read_samples(const std::filesystem::path& folder, const Graph& graph);

/// A sentence on how to make samples of the graph.
std::string how_to_make_samples(const Graph& graph);

}  // namespace runnel
