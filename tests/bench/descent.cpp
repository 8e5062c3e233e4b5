#include "tests/bench/descent.h"

#include <fmt/format.h>

#include <cmath>
#include <nlohmann/json.hpp>

#include "engine/io/workload.h"
#include "engine/search/policy.h"
#include "engine/search/ranking.h"
#include "engine/support/stopwatch.h"
#include "sessions/tuning/devices.h"

namespace runnel::bench {
namespace {

// Each run has a space of its own, so that it pays for the tapes that it needs.
nlohmann::json rounds_of(const std::string& name, const Task& task, const Target& target, uint64_t seed,
                         double budget_s) {
  const SearchSpace space(task.computation, target, task.cold_constants);
  CostModel model(CostModelKind::Neural, seed);
  const CostModel judge(CostModelKind::Neural, seed);
  const DescentSettings parts{.smooths = name != "no-smoothing",
                              .follows_gradient = name != "no-descent",
                              .climbs = name != "no-climbing"};
  const std::unique_ptr<Policy> policy =
      make_policy(name.starts_with("no-") ? kGradientSearch : name, {space, model, seed, parts});
  nlohmann::json rounds;
  double seconds = 0, best_ms = INFINITY;
  while (seconds < budget_s) {
    const Stopwatch watch;
    const std::vector<Schedule> picks = policy->propose(policy->batch_size());
    seconds += watch.seconds();
    if (picks.empty()) break;
    const std::vector<double> costs = predict_schedules(space, judge, picks);
    for (size_t p = 0; p < picks.size(); ++p) {
      policy->observe(picks[p], std::exp(costs[p]));
      best_ms = std::min(best_ms, std::exp(costs[p]));
    }
    rounds.push_back({{"seconds", seconds}, {"evaluations", model.evaluations()}, {"predicted_ms", best_ms}});
  }
  return rounds;
}

}  // namespace

int race_policies(const DescentOptions& options) {
  const Target target = choose_target({options.target});
  const Task task = std::ranges::max(load_workload({options.workload}, target).tasks, {}, &Task::flops);
  rounds_of("ranked", task, target, 0, 1e-9);  // The shipped networks load once.
  for (int seed = 0; seed < options.seeds; ++seed) {
    for (const std::string& policy : options.policies) {
      const nlohmann::json run{
          {"policy", policy},
          {"seed", seed},
          {"rounds", rounds_of(policy, task, target, static_cast<uint64_t>(seed), options.seconds)}};
      fmt::print("{}\n", run.dump());
    }
  }
  return 0;
}

}  // namespace runnel::bench
