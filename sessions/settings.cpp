#include "sessions/settings.h"

#include <fmt/format.h>

#include "engine/search/policy.h"
#include "engine/support/text.h"
#include "sessions/log.h"

namespace runnel {

void check_settings(const TuneSettings& settings) {
  if (std::min(settings.trials.value_or(1), settings.task_trials.value_or(1)) < 1) {
    throw InputError("the number of trials must be at least 1");
  }
  if (std::ranges::any_of(settings.workers,
                          [](const std::string& command) { return trimmed(command).empty(); })) {
    throw InputError("a worker's command is empty");
  }
  const bool trees = settings.cost_model == CostModelKind::Xgboost;
  if (trees && settings.search == kGradientSearch) {
    throw InputError("the xgboost cost model gives no gradient; choose another search, such as evolutionary");
  }
  if (trees || settings.search == "bayesian") require_xgboost();
  if (!settings.weights.empty()) {
    if (settings.cost_model != CostModelKind::Neural)
      throw InputError("only the neural cost model takes weights");
    load_ensemble(settings.weights);
  }
}

void check_settings(const TuneSettings& settings, const Target& target) {
  check_settings(settings);
  for (const std::string& folder : settings.from) {
    const Target source = read_header(folder).target;
    if (source.kind != target.kind) {
      throw InputError(
          fmt::format("the session '{}' is for the {} target, whose schedules say nothing of the {} target",
                      folder, source.kind_name(), target.kind_name()));
    }
  }
}

}  // namespace runnel
