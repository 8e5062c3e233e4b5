#include "engine/measure/measurement.h"

#include <algorithm>
#include <array>

#include "engine/support/statistics.h"

namespace runnel {

constexpr std::array<std::string_view, 8> kStatusNames{
    "ok", "compile_error", "runtime_error", "crash", "timeout", "wrong_result", "rejected", "predicted"};

std::string status_name(TrialStatus status) { return std::string(kStatusNames[static_cast<size_t>(status)]); }

std::optional<TrialStatus> status_named(const std::string& name) {
  const auto* found = std::ranges::find(kStatusNames, name);
  if (found == kStatusNames.end()) return {};
  return static_cast<TrialStatus>(found - kStatusNames.begin());
}

std::optional<double> Measurement::latency_ms() const {
  if (samples_ms.empty()) return {};
  return median(samples_ms);
}

}  // namespace runnel
