#pragma once

#include "engine/graph/given_inputs.h"

namespace runnel {

constexpr size_t kMaxExpressionBytes = 1 << 20;

/// The graph of a file of tensor expressions in index notation. `dimensions` overrides its sizes.
/// Throws `InputError`; it is a `text::TextError` if the fault has a place.
Graph parse_expressions(std::string_view source, const DimensionBindings& dimensions, GivenInputs& given);

}  // namespace runnel
