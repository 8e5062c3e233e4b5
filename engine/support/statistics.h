#pragma once

#include <algorithm>
#include <vector>

#include "engine/support/error.h"

namespace runnel {

inline double median(std::vector<double> values) {
  ensure(!values.empty(), "the median of nothing");
  std::sort(values.begin(), values.end());
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

}  // namespace runnel
