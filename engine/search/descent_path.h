#pragma once

#include <vector>

namespace runnel {

/// Where one seed of a descent went: its real-valued knobs at some of the steps.
using DescentPath = std::vector<std::vector<double>>;

}  // namespace runnel
