#pragma once

#include "sessions/analysis/outline.h"

/// A sampled profile, laid over a schedule's loops and code. Each share is of all threads' time.
namespace runnel {

/// The last profile of these very loops, or null.
std::shared_ptr<const SampledProfile> profile_of(const SessionState& state, size_t task,
                                                 const Subject& subject);

/// Gives the rows of `outline_of` their measured shares, and makes the loop with most samples of its own the
/// hot one.
void add_samples(std::vector<OutlineRow>& outline, const SampledProfile& profile);

/// The time in no loop: what was measured of starting and waiting, beside the estimate for the launches.
OutlineRow row_outside(const std::vector<OutlineRow>& outline, const SampledProfile* profile);

/// For each line of a listing, the share of its instruction or else of its whole statement.
struct LineShares {
  std::vector<double> shares{};  ///< Empty if the profile is of other code, or the listing has no places.
  std::vector<int> groups{};     ///< Lines with the same number have one share together.
  bool is_by_instruction = false;

  /// The first line of each group that has samples, the hottest first.
  std::vector<int> hottest() const;
};
LineShares line_shares(const SampledProfile& profile, const Code& code);

/// A smaller share would read as 0.
constexpr double kLeastShare = 0.0005;
/// Such as "37.5%".
std::string share_text(double share);
/// Such as "2650 samples of 2 threads in 412 runs". It starts with a warning if the profile is disturbed.
std::string sampling_text(const SampledProfile& profile);
/// Such as "In one run: 1.92 M cycles, 2.41 instructions a cycle, ...", or why there are no counters.
std::string counters_text(const EventCounts& counts);

}  // namespace runnel
