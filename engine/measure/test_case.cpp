#include "engine/measure/test_case.h"

#include <cmath>
#include <cstring>

#include "engine/support/error.h"

namespace runnel {

std::optional<size_t> first_mismatch(std::span<const double> actual, std::span<const double> expected,
                                     double tolerance, size_t excused) {
  ensure(actual.size() == expected.size(), "only outputs of one size compare");
  if (actual.empty() || std::memcmp(actual.data(), expected.data(), actual.size_bytes()) == 0) return {};
  double squares = 0;
  for (const double value : expected) squares += std::isfinite(value) ? value * value : 0;
  const double scale = std::sqrt(squares / static_cast<double>(expected.size()));
  for (size_t at = 0; at < actual.size(); ++at) {
    const double got = actual[at];
    const double wanted = expected[at];
    const bool close =
        std::isfinite(wanted) && std::abs(got - wanted) <= tolerance * (std::abs(wanted) + scale);
    if (!close && got != wanted && !(std::isnan(got) && std::isnan(wanted)) && excused-- == 0) return at;
  }
  return {};
}

}  // namespace runnel
