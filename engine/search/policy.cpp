#include "engine/search/policy.h"

#include <fmt/format.h>

#include "engine/search/gradient_policy.h"
#include "engine/search/random_policy.h"
#include "engine/support/error.h"

namespace runnel {

void History::record(const Schedule& schedule, std::optional<double> latency_ms) {
  tried_.insert(schedule);
  if (latency_ms) measured_.emplace(*latency_ms, schedule);
}

const std::vector<std::string>& policy_names() {
  static const std::vector<std::string> names{"gradient", "random"};
  return names;
}

std::unique_ptr<Policy> make_policy(const std::string& name, const SearchSpace& space, CostModel& model,
                                    uint64_t seed) {
  if (name == "gradient") return std::make_unique<GradientPolicy>(space, model, seed);
  if (name == "random") return std::make_unique<RandomPolicy>(space, seed);
  throw InputError(fmt::format("unknown search '{}'; choose from {}", name, fmt::join(policy_names(), ", ")));
}

}  // namespace runnel
