// The part of `SessionState` that takes a race's result, and tells drift and disturbance from a real change.

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "engine/support/error.h"
#include "sessions/log/state.h"

namespace runnel {

/// The default's figure is noisy too, so a smaller change in it is not taken for drift.
constexpr double kMinDrift = 0.04;

/// A kernel that runs this many times as slowly as before has met other work on the machine.
constexpr double kDisturbance = 1.25;
/// Waking the threads varies by about this much, even on a quiet machine.
constexpr double kJitterMs = 0.005;
/// Once so many races in a row agree on a slower machine, that is its speed.
constexpr size_t kRacesForNewSpeed = 4;
constexpr double kAgreement = 1.1;

// The trials since its last figure are taken to have met the machine in the same state.
void SessionState::note_default(size_t task, double latency_ms) {
  TaskProgress& progress = progress_[task];
  OpenRound& open = open_rounds_[task];
  progress.default_history_ms.push_back(latency_ms);
  const double slowdown = latency_ms / progress.default_history_ms.front();
  if (std::abs(std::log(slowdown / open.slowdown)) > kMinDrift) open.slowdown = slowdown;
  for (; open.raced_trials < progress.trials.size(); ++open.raced_trials) {
    slowdowns_[progress.trials[open.raced_trials]] = open.slowdown;
  }
}

void SessionState::check(const Race& race) const {
  if (race.entries.empty() ||
      (race.winner && std::ranges::count(race.entries, *race.winner, &Race::Entry::trial) == 0)) {
    throw InputError("a race has no winner among its entries");
  }
  for (const Race::Entry& entry : race.entries) {
    const auto position = positions_.find(entry.trial);
    if (position == positions_.end() || trials_[position->second].task != race.task ||
        !trials_[position->second].result.latency_ms()) {
      throw InputError(fmt::format("a race names trial {}, which the task has not measured", entry.trial));
    }
  }
}

// The first entry is the best so far. A challenger says nothing here, since its one timing may have been
// luck.
double SessionState::disturbance_in(const Race& race) const {
  if (race.lost_cores) return 1;
  const size_t task = task_named(race.task);
  const TaskProgress& progress = progress_[task];
  double slowdown = 1;
  bool is_new_speed = false;
  for (const Race::Entry& entry : race.entries) {
    const size_t position = positions_.at(entry.trial);
    const std::vector<double>& earlier = progress.default_history_ms;
    if (position == progress.default_trial && !earlier.empty() &&
        open_rounds_[task].disturbed_races + 1 >= kRacesForNewSpeed) {
      const auto [low, high] =
          std::ranges::minmax(std::span(earlier).last(std::min(earlier.size(), kRacesForNewSpeed - 1)));
      is_new_speed = std::max(high, entry.latency_ms) < kAgreement * std::min(low, entry.latency_ms);
    }
    if (position == progress.default_trial) {
      slowdown = std::max(slowdown, (entry.latency_ms - kJitterMs) / progress.default_ms.value());
    } else if (&entry == race.entries.data() && was_raced(position)) {
      slowdown = std::max(slowdown, (entry.latency_ms - kJitterMs) / raced_.at(position).ms);
    }
  }
  return slowdown > kDisturbance && !is_new_speed ? slowdown : 1;
}

// After a disturbed race, each entrant keeps the lowest figure that it has, and a new best at least matches
// the old one's. Scaling by the disturbance would make up figures, since it hits the entrants unevenly.
void SessionState::take_figures(size_t task, const Race& race, double disturbance) {
  TaskProgress& progress = progress_[task];
  const size_t champion = positions_.at(race.entries.front().trial);
  const bool is_disturbed = disturbance > 1 || race.lost_cores;
  for (const Race::Entry& entry : race.entries) {
    const size_t position = positions_.at(entry.trial);
    Timing figure{.ms = entry.latency_ms, .interval = entry.interval_ms, .is_disturbed = is_disturbed};
    if (is_disturbed) {
      const Timing earlier = own_timing(position);
      if (earlier.ms <= figure.ms) figure = earlier;
      if (position == progress.best && position != champion && raced_.at(champion).ms < figure.ms)
        figure = {.ms = raced_.at(champion).ms, .is_disturbed = true};
    }
    raced_[position] = figure;
    if (position == progress.default_trial) progress.default_ms = figure.ms;
    if (position == progress.best)
      progress.best_interval_ms = is_disturbed ? std::nullopt : entry.interval_ms;
  }
  const size_t best = progress.best.value();
  progress.best_ms =
      std::min(was_raced(best) ? raced_.at(best).ms : HUGE_VAL, progress.default_ms.value_or(HUGE_VAL));
  note_standing(task, race.elapsed_s);
}

void SessionState::add(const Race& race) {
  const size_t task = task_named(race.task);
  check(race);
  progress_[task].races.push_back(race);
  TaskProgress& progress = progress_[task];
  OpenRound& open = open_rounds_[task];
  const double disturbance = disturbances_.emplace_back(race.disturbed ? disturbance_in(race) : 1);
  // A pinned task races only once other rules have changed the pinned loops.
  progress.is_pinned = false;
  open.disturbed_races = disturbance > 1 ? open.disturbed_races + 1 : 0;
  for (const Race::Entry& entry : race.entries) {
    const size_t position = positions_.at(entry.trial);
    if (position == open.champion) open.champion_ms = entry.latency_ms;
    if (position == progress.default_trial && !race.lost_cores) note_default(task, entry.latency_ms);
  }
  disturbed_races_ += disturbance > 1 || race.lost_cores ? 1 : 0;
  const auto winner = race.winner ? std::ranges::find(race.entries, *race.winner, &Race::Entry::trial)
                                  : std::ranges::min_element(race.entries, {}, &Race::Entry::latency_ms);
  const bool default_wins = !race.disturbed && !progress.default_history_ms.empty() &&
                            progress.default_history_ms.back() < winner->latency_ms;
  const size_t best = default_wins ? progress.default_trial.value() : positions_.at(winner->trial);
  if (std::exchange(progress.best, best) != best) progress.best_interval_ms.reset();
  progress.latest_ms = default_wins ? progress.default_history_ms.back() : winner->latency_ms;
  take_figures(task, race, disturbance);
  // The next trials will wait for their cores, so they are held to the best figure that there is.
  if (race.lost_cores) {
    progress.latest_ms = progress.best_ms;
    open.champion_ms *= progress.best_ms.value() / winner->latency_ms;
  }
  if (race.final) {
    open.champion = progress.best;
    open.champion_ms = progress.latest_ms.value();
  }
}

}  // namespace runnel
