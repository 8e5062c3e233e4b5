#pragma once

#include <map>
#include <string>

#include "tests/support/typed_tasks.h"

namespace runnel::testing {

/// Small computations whose products have those types, by name: layers around a depthwise one, a projection
/// before a 3x3 convolution, attention, some of them over ranges, and an image with its channels first.
std::map<std::string, Computation> typed_chains(FactorTypes types);

}  // namespace runnel::testing
