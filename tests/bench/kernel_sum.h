#pragma once

#include <string>

namespace runnel::bench {

/// Prints the sum of a session's best kernels, each timed alone as in tuning, over the time of the whole
/// model. The model is timed right after each kernel, so that the machine's drift cancels.
int report_kernel_sum(const std::string& folder);

}  // namespace runnel::bench
