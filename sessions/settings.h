#pragma once

#include "engine/cost/cost_model.h"
#include "engine/search/descent.h"
#include "sessions/devices.h"
#include "sessions/errand.h"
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
  /// For one run of one candidate. Otherwise it follows from the task's size.
  std::optional<double> timeout_s{};

  bool refine = true;  ///< Whether Droplet follows the search.
  std::optional<double> task_seconds{};
  std::optional<int> task_trials{};
  /// Ends the run after this many trials without a gain for the whole workload.
  std::optional<int> session_early_stop{};
  std::vector<std::string> from{};  ///< The folders of sessions that seed the model and the starting points.
  std::string weights{};            ///< A file that takes the place of the shipped networks.
  ModelParts model_parts{};
  DescentSettings descent{};
  bool final_races = true;
  std::vector<Errand> errands{};  ///< If there are any, the run does these in place of a search.

  std::vector<std::string>
      workers{};  ///< Shell commands that each start a worker. None means this machine's.
  /// For a worker to answer at its start, and for one to come back once all are lost.
  std::optional<double> launch_timeout_s{};
  std::optional<double> build_timeout_s{};  ///< For compiling and linking one candidate.

  std::optional<double> time_budget() const {
    return seconds || trials || task_seconds || task_trials ? seconds : kDefaultSeconds;
  }
};

/// Throws `InputError` if the settings contradict each other or name an unusable file, and `SystemError` if
/// they need a library that is missing.
void check_settings(const TuneSettings& settings);
/// Also checks that they fit `target`.
void check_settings(const TuneSettings& settings, const Target& target);

/// Which session to open, or to start.
struct SessionRequest {
  std::filesystem::path folder;
  std::optional<Workload> workload{};  ///< May be left out for a session that exists.
  TargetRequest target{};
  bool predict_only = false;  ///< Ignored without a workload: the session then goes on as it began.
};

}  // namespace runnel
