#pragma once

#include "engine/graph/graph.h"

namespace runnel {

/// Whether `text` has the shape of an operator, "kind:name=value,...", or is a bare kind.
bool looks_like_operator(const std::string& text);

/// The graph of one operator, such as "dense:m=197,n=768,k=3072". Letter case and spaces do not matter.
/// Its input is "x"; its weights, "w", are seeded constants. Throws `InputError` that names the fault.
Graph parse_operator(const std::string& text);

/// Repeatable values in [-scale, scale], for weights and inputs that the user did not give.
std::vector<float> seeded_values(int64_t count, uint64_t seed, float scale = 1);

}  // namespace runnel
