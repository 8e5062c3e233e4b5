#pragma once

#include "engine/measure/test_case.h"

namespace runnel {

/// What is wrong with a kernel's `outputs`, which are those at the test's offsets and then at the `disputed`
/// ones. It is empty if each is the reference's, within the test's tolerance and what float32's own rounding
/// can do to that element.
std::string fault_in_outputs(const TestCase& test, std::span<const double> outputs,
                             std::span<const int64_t> disputed = {});

}  // namespace runnel
