#include "sessions/analysis/time_shares.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>

#include "sessions/analysis/prediction_tree.h"

namespace runnel {
namespace {

/// Adds `share` to the innermost row that holds the statement, and to those around it. Says whether there is
/// one.
bool add_inside(std::vector<OutlineRow>& rows, const SampledProfile::Statement& statement, double share) {
  const Place place{statement.region, statement.loops, statement.store, {}};
  for (OutlineRow& row : rows) {
    const bool is_the_store =
        statement.is_store && row.children.empty() && row.labels.contains(statement.store);
    if (add_inside(row.children, statement, share) || is_the_store || row.encloses(place)) {
      row.measured_share = row.measured_share.value() + share;
      return true;
    }
  }
  return false;
}

void clear_samples(std::vector<OutlineRow>& rows) {
  for (OutlineRow& row : rows) {
    row.measured_share = 0;
    row.is_hot = false;
    clear_samples(row.children);
  }
}

struct HottestLoop {
  OutlineRow* row = nullptr;
  double own_share = 0;
};

/// Gives the share of the real loops among `rows`, whose time is not that of the loop around them.
double find_hottest(std::vector<OutlineRow>& rows, HottestLoop& hottest) {
  double in_loops = 0;
  for (OutlineRow& row : rows) {
    const double inner = find_hottest(row.children, hottest);
    const bool is_real = row.kind && !is_in_registers(*row.kind) && row.extent > 1;
    const double whole = row.measured_share.value();
    if (is_real && whole - inner > hottest.own_share) hottest = {&row, whole - inner};
    in_loops += is_real ? whole : inner;
  }
  return in_loops;
}

}  // namespace

std::shared_ptr<const SampledProfile> profile_of(const SessionState& state, size_t task,
                                                 const Subject& subject) {
  for (const std::shared_ptr<const SampledProfile>& profile :
       std::views::reverse(state.progress(task).profiles)) {
    if (subject.was_timed_in(state.trial_numbered(profile->trial))) return profile;
  }
  return nullptr;
}

void add_samples(std::vector<OutlineRow>& outline, const SampledProfile& profile) {
  HottestLoop hottest;
  for (OutlineRow& region : outline) {
    if (!region.estimated_share) continue;  // It only prepares.
    region.measured_share = 0;
    clear_samples(region.children);
    for (const SampledProfile::Statement& statement : profile.statements) {
      if (statement.region != region.region) continue;
      add_inside(region.children, statement, profile.share(statement.samples));
      *region.measured_share += profile.share(statement.samples);
    }
    find_hottest(region.children, hottest);
  }
  if (hottest.row != nullptr) hottest.row->is_hot = true;
}

OutlineRow row_outside(const std::vector<OutlineRow>& outline, const SampledProfile* profile) {
  double rest = 1;
  for (const OutlineRow& region : outline) rest -= region.estimated_share.value_or(0);
  return {
      .text = "launching and waiting",
      .estimated_share = std::max(rest, 0.0),
      .measured_share = profile != nullptr ? std::optional(profile->share(profile->outside)) : std::nullopt};
}

std::vector<int> LineShares::hottest() const {
  std::vector<int> lines;
  std::set<int> seen;
  for (size_t line = 0; line < shares.size(); ++line) {
    if (shares[line] > 0 && seen.insert(groups[line]).second) lines.push_back(static_cast<int>(line));
  }
  std::ranges::stable_sort(lines, std::greater{},
                           [&](int line) { return shares[static_cast<size_t>(line)]; });
  return lines;
}

LineShares line_shares(const SampledProfile& profile, const Code& code) {
  LineShares lines{.is_by_instruction = listing_key(code.text) == profile.listing};
  std::map<int, int64_t> by_group = lines.is_by_instruction ? profile.by_line : std::map<int, int64_t>{};
  for (const SampledProfile::Statement& statement : profile.statements) {
    if (lines.is_by_instruction || statement.number < 1) continue;
    if (statement.number > std::ssize(code.places)) return {};
    const Place& place = code.places[static_cast<size_t>(statement.number) - 1];
    if (place.region != statement.region || place.loops != statement.loops || place.label != statement.store)
      return {};
    by_group[statement.number] = statement.samples;
  }
  for (size_t line = 0; line < code.numbers.size(); ++line) {
    const int group = lines.is_by_instruction ? static_cast<int>(line) : code.numbers[line];
    const auto found = by_group.find(group);
    lines.groups.push_back(group);
    lines.shares.push_back(found == by_group.end() ? 0 : profile.share(found->second));
  }
  return lines;
}

std::string share_text(double share) { return fmt::format("{:.1f}%", 100 * share); }

std::string sampling_text(const SampledProfile& profile) {
  const std::string warning =
      profile.is_disturbed()
          ? fmt::format("Disturbed: other work had the cores {:.0f}% of the time. ", 100 * profile.lost_share)
          : "";
  return fmt::format("{}{} samples of {} thread{} in {} run{}{}", warning, profile.samples(), profile.threads,
                     profile.threads == 1 ? "" : "s", profile.runs, profile.runs == 1 ? "" : "s",
                     profile.sizes.empty() ? "" : " at " + printable(sizes_text(profile.sizes)));
}

std::string counters_text(const EventCounts& counts) {
  const std::map<std::string, double>& all = counts.by_name;
  if (all.empty()) return "No hardware counters: " + printable(counts.why_none);
  std::vector<std::string> parts;
  const auto add = [&](const char* name, const char* words) {
    if (all.contains(name)) parts.push_back(value_text(all.at(name), Unit::Count) + " " + words);
  };
  add("cycles", "cycles");
  add("instructions", "instructions");
  if (all.contains("instructions") && all.contains("cycles") && all.at("cycles") > 0)
    parts.back() += fmt::format(" ({:.2f} a cycle)", all.at("instructions") / all.at("cycles"));
  add("l1_misses", "L1 misses");
  add("cache_misses", "cache misses");
  return fmt::format("In one run: {}", fmt::join(parts, ", "));
}

}  // namespace runnel
