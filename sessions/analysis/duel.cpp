#include "sessions/analysis/duel.h"

#include <fmt/format.h>

#include <ranges>

#include "sessions/analysis/verdict.h"

namespace runnel {
namespace {

std::optional<Timing> timing_in_race(const Race& race, int trial) {
  const auto entry = std::ranges::find(race.entries, trial, &Race::Entry::trial);
  if (entry == race.entries.end()) return {};
  return Timing{entry->latency_ms, entry->interval_ms};
}

}  // namespace

Duel duel_of(const SessionState& state, const Duellist& first, const Duellist& second) {
  const Duel apart{timing_of(state, first.position), timing_of(state, second.position)};
  if (state.header().predict_only || first.position == second.position) return apart;
  const Trial& one = state.trials()[first.position];
  const Trial& other = state.trials()[second.position];
  const size_t task = state.task_named(one.task);
  const std::vector<std::optional<Timing>> retimed =
      side_by_side(state, task, {first.schedule, second.schedule});
  if (!retimed.empty()) return {retimed[0], retimed[1], true};
  for (const Race& race : std::views::reverse(state.progress(task).races)) {
    const Duel raced{timing_in_race(race, one.id), timing_in_race(race, other.id), true};
    if (raced.first && raced.second && !race.disturbed) return raced;
  }
  return apart;
}

std::string winner_text(const Timing& first, const Timing& second) {
  const bool is_estimate = first.is_predicted || second.is_predicted;
  if (is_tie(first, second)) return is_estimate ? "A tie is predicted" : "It is a tie";
  const char* verb = is_estimate ? "is predicted to be" : "is";
  return first.ms < second.ms ? fmt::format("A {} {} as B", verb, contest_text(first, second))
                              : fmt::format("B {} {} as A", verb, contest_text(second, first));
}

std::string winner_text(const Duel& duel) {
  if (duel.first && duel.second) return winner_text(*duel.first, *duel.second);
  if (!duel.first && !duel.second) return "Both have failed";
  return duel.first ? "B has failed" : "A has failed";
}

}  // namespace runnel
