#pragma once

#include "engine/measure/test_case.h"
#include "engine/tensor/computation.h"

namespace runnel {

/// Chooses inputs that suit the computation, and evaluates the corners of the output and a seeded sample of
/// the rest, or all of a small output.
TestCase make_test_case(const Computation& computation, bool cold_constants);

}  // namespace runnel
