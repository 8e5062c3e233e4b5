#pragma once

#include "engine/graph/given_inputs.h"

namespace runnel {

/// The graph of a file of tensor expressions in index notation. `dimensions` overrides its sizes.
/// Throws `InputError` with the line and the column of the fault.
Graph parse_expressions(std::string_view source, const DimensionBindings& dimensions, GivenInputs& given);

}  // namespace runnel
