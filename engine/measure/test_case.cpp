#include "engine/measure/test_case.h"

#include <cmath>

namespace runnel {

Tolerance::Tolerance(double relative, std::span<const double> expected) : relative_(relative) {
  double squares = 0;
  for (const double value : expected) squares += std::isfinite(value) ? value * value : 0;
  if (!expected.empty()) scale_ = std::sqrt(squares / static_cast<double>(expected.size()));
}

bool Tolerance::admits(double actual, double expected, double extra) const {
  if (!std::isfinite(expected)) return actual == expected || (std::isnan(actual) && std::isnan(expected));
  return std::abs(actual - expected) <= relative_ * (std::abs(expected) + scale_) + extra;
}

}  // namespace runnel
