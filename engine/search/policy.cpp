#include "engine/search/policy.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "engine/search/bayesian_policy.h"
#include "engine/search/droplet_policy.h"
#include "engine/search/evolutionary_policy.h"
#include "engine/search/gradient_policy.h"
#include "engine/search/grid_policy.h"
#include "engine/search/random_policy.h"
#include "engine/support/error.h"

namespace runnel {

const std::vector<std::string>& policy_names() {
  static const std::vector<std::string> names{kGradientSearch, kDropletSearch, "evolutionary",
                                              "bayesian",      "grid",         "random"};
  return names;
}

std::unique_ptr<Policy> make_policy(const std::string& name, const SearchSpace& space, CostModel& model,
                                    uint64_t seed, const DescentSettings& descent) {
  if (name == kGradientSearch) return std::make_unique<GradientPolicy>(space, model, seed, descent);
  if (name == kDropletSearch) return std::make_unique<DropletPolicy>(space, model);
  if (name == "evolutionary") return std::make_unique<EvolutionaryPolicy>(space, model, seed);
  if (name == "bayesian") return std::make_unique<BayesianPolicy>(space, model, seed);
  if (name == "grid") return std::make_unique<GridPolicy>(space);
  if (name == "random") return std::make_unique<RandomPolicy>(space, seed);
  throw InputError(fmt::format("unknown search '{}'; choose from {}", name, fmt::join(policy_names(), ", ")));
}

}  // namespace runnel
