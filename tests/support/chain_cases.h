#pragma once

#include <map>
#include <string>

#include "engine/graph/graph.h"

namespace runnel::testing {

/// An expression file. `score` is a value in terms of `dot`, and the sizes are written as in such a file.
std::string attention(const std::string& score, const std::string& queries = "19",
                      const std::string& keys = "L", int width = 9);

/// All kernels as one chain, whatever the cost model says.
Computation as_chain(const Graph& graph);
/// The same for an expression file.
Computation chain_of_text(const std::string& text);

/// Small chains of misfit sizes, by name: attention, norms, and depthwise layers with their neighbours.
std::map<std::string, Computation> awkward_chains();

}  // namespace runnel::testing
