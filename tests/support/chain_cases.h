#pragma once

#include <map>
#include <string>

#include "engine/tensor/computation.h"

namespace runnel::testing {

/// All kernels of an expression file as one chain, whatever the graph passes would join.
Computation chain_of_text(const std::string& text);

/// Small chains of misfit sizes, by name: attention, norms, and depthwise layers with their neighbours.
std::map<std::string, Computation> awkward_chains();

}  // namespace runnel::testing
