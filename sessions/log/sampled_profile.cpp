#include "sessions/log/sampled_profile.h"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <ranges>

#include "engine/support/error.h"
#include "engine/support/hash.h"

namespace runnel {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(SampledProfile::Statement, number, region, loops, store,
                                                is_store, samples)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(SampledProfile, task, elapsed_s, trial, sizes, threads, runs,
                                                lost_share, statements, outside, listing, by_line)

int64_t SampledProfile::samples() const {
  int64_t total = outside;
  for (const Statement& statement : statements) total += statement.samples;
  return total;
}

std::string listing_key(const std::string& text) { return fmt::format("{:016x}", stable_hash(text)); }

nlohmann::json profile_to_json(const SampledProfile& profile) {
  nlohmann::json json = profile;
  json["counters"] = profile.counts.by_name;
  if (!profile.counts.why_none.empty()) json["why_no_counters"] = profile.counts.why_none;
  return json;
}

SampledProfile profile_from_json(const nlohmann::json& json) {
  SampledProfile profile = json;
  profile.counts = {json.value("counters", std::map<std::string, double>{}),
                    json.value("why_no_counters", "")};
  const auto is_count = [](int64_t samples) { return samples >= 0 && samples <= INT32_MAX; };
  const bool are_counts =
      is_count(profile.outside) &&
      std::ranges::all_of(profile.statements, is_count, &SampledProfile::Statement::samples) &&
      std::ranges::all_of(std::views::values(profile.by_line), is_count);
  if (!are_counts || profile.samples() == 0)
    throw InputError("a profile has no samples, or impossible counts");
  return profile;
}

}  // namespace runnel
