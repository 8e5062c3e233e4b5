#include "sessions/log/state.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "engine/support/error.h"
#include "engine/support/text.h"

namespace runnel {

/// The default's figure is noisy too, so a smaller change in it is not taken for drift.
constexpr double kMinDrift = 0.04;

double TaskProgress::drift() const {
  if (default_history_ms.empty()) return 0;
  const auto [fastest, slowest] = std::ranges::minmax(default_history_ms);
  return slowest / fastest - 1;
}

void SessionState::apply(Record record) {
  std::visit(
      [&](auto& content) {
        const double seconds = content.elapsed_s;
        add(std::move(content));
        elapsed_s_ = std::max(elapsed_s_, seconds);
      },
      record);
  const std::optional<double> total = total_ms(&TaskProgress::best_ms);
  if (total && (total_history_.empty() || total_history_.back().second != *total)) {
    total_history_.emplace_back(elapsed_s_, *total);
  }
}

void SessionState::note_damage(std::string fault) {
  constexpr size_t kMaxKept = 20;
  if (++damaged_lines_ <= kMaxKept) damage_.push_back(std::move(fault));
}

void SessionState::add(Notice notice) {
  notice.text = printable(notice.text);
  notices_.push_back(std::move(notice));
}

void SessionState::add(Trial added) {
  const size_t task = task_named(added.task);
  TaskProgress& progress = progress_[task];
  if (!positions_.emplace(added.id, trials_.size()).second) {
    throw InputError(fmt::format("trial {} appears twice", added.id));
  }
  progress.trials.push_back(trials_.size());
  const Trial& trial = trials_.emplace_back(std::move(added));
  slowdowns_.push_back(open_rounds_[task].slowdown);
  const std::optional<double> latency = trial.figure_ms();
  failed_ += latency ? 0 : 1;
  if (!latency) return;
  if (trial.origin == "default") {
    progress.default_trial = progress.trials.back();
    note_default(task, *latency);
  }
  if (!progress.best_ms || *latency < (1 - kMinGain) * *progress.best_ms) {
    progress.trials_at_last_gain = progress.trials.size();
  }
  if (!progress.best_ms || *latency < *progress.best_ms) {
    progress.best_ms = latency;
    progress.best = progress.trials.back();
    if (!trial.result.samples_ms.empty())
      progress.best_interval_ms = median_interval(trial.result.samples_ms);
  }
  if (OpenRound& open = open_rounds_[task]; !open.champion) {
    open.champion = progress.best;
    open.champion_ms = *latency;
  }
}

// The trials since its last figure are taken to have met the machine in the same state.
void SessionState::note_default(size_t task, double latency_ms) {
  TaskProgress& progress = progress_[task];
  OpenRound& open = open_rounds_[task];
  progress.default_ms = latency_ms;
  progress.default_history_ms.push_back(latency_ms);
  const double slowdown = latency_ms / progress.default_history_ms.front();
  if (std::abs(std::log(slowdown / open.slowdown)) > kMinDrift) open.slowdown = slowdown;
  for (; open.raced_trials < progress.trials.size(); ++open.raced_trials) {
    slowdowns_[progress.trials[open.raced_trials]] = open.slowdown;
  }
}

void SessionState::add(const Race& race) {
  const size_t task = task_named(race.task);
  TaskProgress& progress = progress_[task];
  const auto winner = race.winner ? std::ranges::find(race.entries, *race.winner, &Race::Entry::trial)
                                  : std::ranges::min_element(race.entries, {}, &Race::Entry::latency_ms);
  if (winner == race.entries.end()) throw InputError("a race has no winner among its entries");
  for (const Race::Entry& entry : race.entries) {
    const auto position = positions_.find(entry.trial);
    if (position == positions_.end() || trials_[position->second].task != race.task ||
        !trials_[position->second].result.latency_ms()) {
      throw InputError(fmt::format("a race names trial {}, which the task has not measured", entry.trial));
    }
  }
  std::optional<ConfidenceInterval> default_interval;
  for (const Race::Entry& entry : race.entries) {
    const size_t position = positions_.at(entry.trial);
    if (position == open_rounds_[task].champion) open_rounds_[task].champion_ms = entry.latency_ms;
    if (position != progress.default_trial) continue;
    note_default(task, entry.latency_ms);
    default_interval = entry.interval_ms;
  }
  const bool default_wins = progress.default_ms && *progress.default_ms < winner->latency_ms;
  progress.best = default_wins ? progress.default_trial : positions_.at(winner->trial);
  progress.best_ms = default_wins ? progress.default_ms : winner->latency_ms;
  progress.best_interval_ms = default_wins ? default_interval : winner->interval_ms;
  if (race.final) {
    open_rounds_[task].champion = progress.best;
    open_rounds_[task].champion_ms = progress.best_ms.value();
  }
}

void SessionState::add(const Round& round) {
  const size_t task = task_named(round.task);
  TaskProgress& progress = progress_[task];
  OpenRound& open = open_rounds_[task];
  const double best_ms = progress.best_ms.value_or(0);
  progress.rounds.push_back({progress.trials.size(), open.champion});
  progress.gains.push_back(progress.best == open.champion ? 0
                                                          : std::max(1 - best_ms / open.champion_ms, 0.0));
  progress.stale_rounds = progress.gains.back() < kMinGain ? progress.stale_rounds + 1 : 0;
  open.champion = progress.best;
  open.champion_ms = best_ms;
}

void SessionState::add(Descent descent) {
  for (const DescentPath& path : descent.paths) {
    for (const std::vector<double>& point : path) {
      if (point.size() != descent.names.size() ||
          !std::ranges::all_of(point, [](double knob) { return knob > 0; })) {
        throw InputError("a point of a descent does not give each knob a positive value");
      }
    }
  }
  TaskProgress& progress = progress_[task_named(descent.task)];
  progress.descents.emplace(progress.rounds.size(), std::move(descent));
}

void SessionState::add(const Probe& probe) {
  limits_.gflops = std::max(limits_.gflops, probe.gflops);
  limits_.memory_gb_s = std::max(limits_.memory_gb_s, probe.memory_gb_s);
}

void SessionState::add(const Retiming& pass) {
  for (const auto& [trial, latency_ms] : pass.latency_ms) {
    if (!positions_.contains(trial) || !(latency_ms > 0)) {
      throw InputError(fmt::format("a retiming names trial {}, which has no such timing", trial));
    }
  }
  progress_[task_named(pass.task)].retimings.push_back(pass);
}

// A probe that met a busy machine must not retire a task.
DeviceLimits SessionState::limits() const {
  return {.gflops = std::max(limits_.gflops, header_.target.nominal_gflops()),
          .memory_gb_s = std::max(limits_.memory_gb_s, header_.target.gpu.bandwidth_gb_s)};
}

std::optional<double> SessionState::steady_ms(size_t position) const {
  const std::optional<double> figure = trials_[position].figure_ms();
  return figure ? std::optional(*figure / slowdowns_[position]) : std::nullopt;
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
