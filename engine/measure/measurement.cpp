#include "engine/measure/measurement.h"

#include <map>

#include "engine/support/statistics.h"

namespace runnel {

static const std::map<TrialStatus, std::string>& status_names() {
  using enum TrialStatus;
  static const std::map<TrialStatus, std::string> names{{Ok, "ok"},
                                                        {CompileError, "compile_error"},
                                                        {RuntimeError, "runtime_error"},
                                                        {Crash, "crash"},
                                                        {Timeout, "timeout"},
                                                        {WrongResult, "wrong_result"},
                                                        {Rejected, "rejected"},
                                                        {Predicted, "predicted"}};
  return names;
}

std::string status_name(TrialStatus status) { return status_names().at(status); }

std::optional<TrialStatus> status_named(const std::string& name) {
  for (const auto& [status, known] : status_names()) {
    if (known == name) return status;
  }
  return {};
}

std::optional<double> Measurement::latency_ms() const {
  if (samples_ms.empty()) return {};
  return median(samples_ms);
}

}  // namespace runnel
