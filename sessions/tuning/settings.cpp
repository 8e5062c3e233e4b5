#include "sessions/tuning/settings.h"

#include <fmt/format.h>

#include <climits>

#include "engine/search/policy.h"
#include "engine/support/text.h"
#include "sessions/log/log.h"

namespace runnel {

const std::vector<Setting>& all_settings() {
  using S = TuneSettings;
  static const std::vector<std::string> models{"neural", "analytic", "xgboost"};
  static const std::vector<std::string> parts{"prior",       "pretraining", "refits",  "smoothing",
                                              "log-scaling", "descent",     "climbing"};
  static const std::vector<Setting> settings{
      {"time", &S::seconds, "Budget", "Seconds",
       "Seconds to tune for; with no budget at all, tuning ends when little is left to gain", "No limit"},
      {"trials", &S::trials, "Budget", "Trials", "New schedules to compile, check and time", "No limit"},
      {"task-time", &S::task_seconds, "Budget", "Seconds for each task", "Retires a task after this long",
       "No limit"},
      {"task-trials", &S::task_trials, "Budget", "Trials for each task", "Retires a task after this many",
       "No limit"},
      {"early-stop", &S::early_stop, "Budget", "Retire a task after", "Trials without a gain for the task",
       "Never"},
      {"session-early-stop", &S::session_early_stop, "Budget", "End tuning after",
       "Trials without a gain for the whole workload", "Never"},
      {"search", &S::search, "Search", "Policy", "What proposes the schedules to try", "", "",
       policy_names()},
      {"cost-model", &S::cost_model, "Search", "Cost model",
       "What predicts a schedule's time; xgboost gives no gradient", "", "", models},
      {"refine", &S::refine, "Search", "Refine with Droplet",
       "Follows the search with coordinate descent on measured time"},
      {"seed", &S::seed, "Search", "Seed", "Another seed proposes other schedules"},
      {"from", &S::from, "Search", "Learn from",
       "The folder of a session that seeds the model and the starting points", "", "SESSION"},
      {"weights", &S::weights, "Search", "Weights",
       "A file from `runnel model train`, in place of the shipped model", "", "FILE"},
      {"without", &S::without, "", "", "Turns a part of the search off, to see what it gives", "", "", parts},
      {"tolerance",
       &S::tolerance,
       "Accuracy",
       "Tolerance",
       "Lets products round, while each output's RMS error stays under this share of its RMS",
       "Unchanged",
       "SHARE",
       {},
       false},
      {"samples",
       &S::samples,
       "Accuracy",
       "Samples",
       "The folder of real inputs on which the tolerance is judged, with an .npz file for each",
       "",
       "DIR",
       {},
       false},
      {"number", &S::number, "Timing", "Runs in a sample", "A sample is the mean of this many runs",
       "Adaptive"},
      {"repeat", &S::repeat, "Timing", "Samples", "A trial's figure is the median of this many samples",
       "Adaptive"},
      {"timeout", &S::timeout_s, "Timing", "Timeout, seconds", "Seconds that one run of a candidate may take",
       "By the task's size"},
      {"build-timeout", &S::build_timeout_s, "Timing", "Build timeout, seconds",
       "Seconds to compile and link one candidate", "Two minutes"},
      {"whole-model", &S::confirm, "Timing", "Confirm on the whole model",
       "Ends tuning with a race of the finalists inside the whole model"},
      {"worker", &S::workers, "Workers", "Commands",
       "Times on the worker that this starts, as in 'ssh HOST runnel-worker'", "", "COMMAND"},
      {"launch-timeout", &S::launch_timeout_s, "Workers", "Seconds to wait",
       "Seconds for a worker to start, or to come back once all are lost", "Two minutes"},
  };
  return settings;
}

TuneSettings TuneSettings::extended(int times) const {
  TuneSettings longer = *this;
  for (std::optional<double>* budget : {&longer.seconds, &longer.task_seconds}) {
    if (*budget) **budget *= 1 + times;
  }
  for (std::optional<int>* budget : {&longer.trials, &longer.task_trials}) {
    if (*budget) *budget = static_cast<int>(std::min<int64_t>(int64_t{**budget} * (1 + times), INT_MAX));
  }
  return longer;
}

CostModelKind TuneSettings::cost_model_kind() const {
  return cost_model == "neural"    ? CostModelKind::Neural
         : cost_model == "xgboost" ? CostModelKind::Xgboost
                                   : CostModelKind::Analytic;
}

TuneSettings serving(TuneSettings usual, std::vector<ManualRequest> requests) {
  usual.seconds = usual.task_seconds = std::nullopt;
  usual.trials = usual.task_trials = usual.early_stop = std::nullopt;
  // The session's own model does the predicting.
  usual.from.clear();
  usual.weights.clear();
  usual.tolerance.reset();
  usual.samples.clear();
  usual.manual_requests = std::move(requests);
  return usual;
}

void check_settings(const TuneSettings& settings) {
  if (std::min(settings.trials.value_or(1), settings.task_trials.value_or(1)) < 1) {
    throw InputError("the number of trials must be at least 1");
  }
  if (settings.tolerance && !(*settings.tolerance > 0 && *settings.tolerance < 1)) {
    throw InputError(
        fmt::format("the tolerance is {}, but must lie between 0 and 1; 2% is 0.02", *settings.tolerance));
  }
  if (std::ranges::any_of(settings.workers,
                          [](const std::string& command) { return trimmed(command).empty(); })) {
    throw InputError("a worker's command is empty");
  }
  const bool trees = settings.cost_model_kind() == CostModelKind::Xgboost;
  if (trees && settings.search == kGradientSearch) {
    throw InputError("the xgboost cost model gives no gradient; choose another search, such as evolutionary");
  }
  if (trees || settings.search == "bayesian") require_xgboost();
  if (!settings.weights.empty() && settings.cost_model_kind() != CostModelKind::Neural) {
    throw InputError("only the neural cost model takes weights");
  }
}

WarmStart::WarmStart(const TuneSettings& settings) : from(settings.from), weights(settings.weights) {
  for (const std::string& folder : from) sessions.push_back(read_session(folder));
  if (!weights.empty()) networks = load_ensemble(weights);
}

void WarmStart::check_fits(const Target& target) const {
  for (size_t s = 0; s < sessions.size(); ++s) {
    const Target& source = sessions[s].header().target;
    if (source.kind == target.kind) continue;
    throw InputError(
        fmt::format("the session '{}' is for the {} target, whose schedules say nothing of the {} target",
                    from[s], source.kind_name(), target.kind_name()));
  }
}

}  // namespace runnel
