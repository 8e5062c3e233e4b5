#pragma once

#include "engine/tolerance/alternatives.h"

namespace runnel {

/// For each node, the milliseconds that it takes inside the model. Nodes of one task share their timings.
/// With ranges, each typical size counts as it does in the geometric mean of the exact model's times;
/// otherwise the model keeps its last inputs.
std::vector<double> time_alternatives(Alternatives& alternatives);

}  // namespace runnel
