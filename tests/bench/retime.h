#pragma once

#include <string>
#include <vector>

namespace runnel::bench {

/// Prints a JSON list with each session's milliseconds: the sum of its best kernels, checked and timed anew.
int retime_best(const std::vector<std::string>& folders);

}  // namespace runnel::bench
