#include "sessions/state.h"

#include <fmt/core.h>

#include <algorithm>

#include "engine/support/error.h"

namespace runnel {

/// A new best counts as a gain if it takes less than this share of the old one's time.
constexpr double kGain = 0.99;

void SessionState::apply(const Record& record) {
  std::visit(
      [&](const auto& content) {
        add(content);
        elapsed_s_ = std::max(elapsed_s_, content.elapsed_s);
      },
      record);
}

void SessionState::add(const Trial& trial) {
  TaskProgress& progress = progress_[task_named(trial.task)];
  if (!positions_.emplace(trial.id, trials_.size()).second) {
    throw InputError(fmt::format("trial {} appears twice", trial.id));
  }
  progress.trials.push_back(trials_.size());
  trials_.push_back(trial);
  const std::optional<double> latency = trial.figure_ms();
  if (!latency) return;
  if (trial.origin == "default") {
    progress.default_ms = latency;
    progress.default_trial = progress.trials.back();
  }
  if (!progress.best_ms || *latency < kGain * *progress.best_ms) {
    progress.trials_at_last_gain = progress.trials.size();
  }
  if (!progress.best_ms || *latency < *progress.best_ms) {
    progress.best_ms = latency;
    progress.best = progress.trials.back();
  }
}

void SessionState::add(const Race& race) {
  TaskProgress& progress = progress_[task_named(race.task)];
  if (race.entries.empty()) throw InputError("a race has no entries");
  for (const Race::Entry& entry : race.entries) {
    const auto position = positions_.find(entry.trial);
    if (position == positions_.end() || trials_[position->second].task != race.task ||
        !trials_[position->second].result.latency_ms()) {
      throw InputError(fmt::format("a race names trial {}, which the task has not measured", entry.trial));
    }
    if (trials_[position->second].origin == "default") progress.default_ms = entry.latency_ms;
  }
  const Race::Entry winner = std::ranges::min(race.entries, {}, &Race::Entry::latency_ms);
  progress.best = positions_.at(winner.trial);
  progress.best_ms = winner.latency_ms;
  if (progress.default_ms && *progress.default_ms < winner.latency_ms) {
    progress.best = progress.default_trial;
    progress.best_ms = progress.default_ms;
  }
}

void SessionState::add(const Round& round) {
  TaskProgress& progress = progress_[task_named(round.task)];
  progress.best_ms_by_round.push_back(progress.best_ms.value_or(0));
}

size_t SessionState::task_named(const std::string& name) const {
  const auto found = std::ranges::find(tasks(), name, &Task::name);
  if (found == tasks().end()) throw InputError(fmt::format("the session has no task '{}'", name));
  return static_cast<size_t>(found - tasks().begin());
}

const Trial* SessionState::best_trial(size_t task) const {
  const std::optional<size_t> best = progress_[task].best;
  return best ? &trials_[*best] : nullptr;
}

std::optional<double> SessionState::total_ms(std::optional<double> TaskProgress::* figure) const {
  double total = 0;
  for (size_t task = 0; task < tasks().size(); ++task) {
    const std::optional<double>& each = progress_[task].*figure;
    if (!each) return {};
    total += *each * tasks()[task].count;
  }
  return total;
}

}  // namespace runnel
