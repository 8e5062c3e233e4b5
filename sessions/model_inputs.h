#pragma once

#include "engine/graph/graph.h"

namespace runnel {

/// The values of a graph's inputs, from "[NAME=]FILE" items. Unnamed files fill the remaining inputs
/// in order. A name may also be a constant's, which the file then replaces in `graph`. If no input is
/// given, all get seeded values. Throws `InputError` for a missing, surplus or misshapen tensor.
std::vector<std::vector<float>> gather_inputs(Graph& graph, const std::vector<std::string>& items);

}  // namespace runnel
