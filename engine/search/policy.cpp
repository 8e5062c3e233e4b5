#include "engine/search/policy.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <ranges>

#include "engine/support/error.h"

namespace runnel {
namespace {

constexpr std::pair<const char*, MakePolicy*> kPolicies[] = {
    {kGradientSearch, gradient_policy},
    {kDropletSearch, droplet_policy},
    {"evolutionary", evolutionary_policy},
    {"ranked", ranked_policy},
    {"ansor", ansor_policy},
    {"bayesian", bayesian_policy},
    {"grid", grid_policy},
    {"random", [](const PolicyInputs& inputs) { return std::make_unique<Policy>(inputs); }}};

}  // namespace

std::vector<Schedule> Policy::propose(size_t count) {
  std::vector<Schedule> picks;
  add_random_schedules(count, picks);
  return picks;
}

void Policy::add_random_schedules(size_t count, std::vector<Schedule>& picks) {
  constexpr int kMaxMisses = 2000;
  for (int misses = 0; picks.size() < count && misses < kMaxMisses; ++misses) {
    const std::optional<Schedule> drawn = space_.random_schedule(random_() % space_.sketch_count(), random_);
    if (!drawn || history().contains(*drawn) || std::ranges::find(picks, *drawn) != picks.end()) continue;
    picks.push_back(*drawn);
    misses = 0;
  }
}

std::vector<std::string> policy_names() {
  const auto names = std::views::keys(kPolicies);
  return {names.begin(), names.end()};
}

std::unique_ptr<Policy> make_policy(const std::string& name, const PolicyInputs& inputs) {
  for (const auto& [known, make] : kPolicies) {
    if (name == known) return make(inputs);
  }
  throw InputError(fmt::format("unknown search '{}'; choose from {}", name, fmt::join(policy_names(), ", ")));
}

}  // namespace runnel
