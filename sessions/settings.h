#pragma once

#include "engine/cost/cost_model.h"
#include "sessions/devices.h"
#include "sessions/workload.h"

namespace runnel {

/// The budget of a run that names none.
constexpr double kDefaultSeconds = 60;

/// One run of tuning. It ends with whichever budget runs out first.
struct TuneSettings {
  std::optional<double> seconds{};
  std::optional<int> trials{};
  std::optional<int> early_stop{};  ///< Retires a task after this many trials without a gain.
  uint64_t seed = 0;
  std::string search = "gradient";
  CostModelKind cost_model = CostModelKind::Neural;
  int number = 0;  ///< See `TimingSettings`.
  int repeat = 0;
  std::optional<double>
      timeout_s{};  ///< For one run of one candidate. Otherwise it follows from the task's size.

  std::optional<double> time_budget() const { return seconds || trials ? seconds : kDefaultSeconds; }
};

/// Which session to open, or to start.
struct SessionRequest {
  std::filesystem::path folder;
  std::optional<Workload> workload{};  ///< May be left out for a session that exists.
  TargetRequest target{};
  bool predict_only = false;  ///< Ignored without a workload: the session then goes on as it began.
};

}  // namespace runnel
