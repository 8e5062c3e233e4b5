#include "sessions/tuning/referee.h"

#include <algorithm>

#include "sessions/log/bound.h"
#include "sessions/log/resolution.h"

namespace runnel {
namespace {

/// The round's fastest challenge the best if they are within this ratio of it, since the machine drifts.
constexpr size_t kChallengers = 3;
constexpr double kChallengeRatio = 1.5;
/// A disturbed trial may be far faster than its figure, so a few of those have places of their own.
constexpr size_t kDisturbedChallengers = 2;
constexpr double kDisturbedChallengeRatio = 5;
/// In a race that lost its cores, a smaller gain counts for nothing.
constexpr double kDisturbedGain = 0.1;
constexpr double kSignificance = 0.05;
/// Outside a strict race, a gain of this size needs no test.
constexpr double kPlainGain = 0.05;
/// A race that the default wins back is run this often at most, since a busy spell can even all kernels out.
constexpr int kMaxAttempts = 3;
constexpr TimingSettings kRoundTiming{.budget_ms = 16, .fewest_samples = 5};
constexpr TimingSettings kFinalTiming{.budget_ms = 50, .fewest_samples = 9};

bool has(const std::vector<Finalist>& finalists, int trial) {
  return std::ranges::find(finalists, trial, &Finalist::trial) != finalists.end();
}

std::vector<const KernelImage*> images_of(const std::vector<Finalist>& finalists) {
  std::vector<const KernelImage*> images(finalists.size());
  std::ranges::transform(finalists, images.begin(), [](const Finalist& finalist) { return &finalist.image; });
  return images;
}

void keep_fastest(std::vector<Finalist>& finalists, size_t most, double slowest_ms = INFINITY) {
  std::erase_if(finalists, [&](const Finalist& finalist) { return finalist.latency_ms > slowest_ms; });
  std::ranges::stable_sort(finalists, {}, &Finalist::latency_ms);
  finalists.resize(std::min(finalists.size(), most));
}

}  // namespace

// If the lowest median always won, the lead would wander among near equals, and from there to worse ones.
bool unseats(const std::vector<double>& challenger_ms, const std::vector<double>& champion_ms, bool strict) {
  const double gain = 1 - median(challenger_ms) / median(champion_ms);
  if (gain < kMinGain) return false;
  return (!strict && gain >= kPlainGain) || faster_p_value(challenger_ms, champion_ms) <= kSignificance;
}

bool unseats_despite_disturbance(const DisturbedEntrant& challenger, const DisturbedEntrant& champion) {
  if (!champion.before.is_disturbed) {
    // Even a disturbed figure is one that the kernel has reached.
    if (challenger.before.ms < (1 - kPlainGain) * champion.before.ms) return true;
    if (!challenger.before.is_disturbed) return false;
  }
  const double gain = 1 - median(challenger.samples_ms) / median(champion.samples_ms);
  return gain >= kDisturbedGain && unseats(challenger.samples_ms, champion.samples_ms, true);
}

std::vector<Finalist> challengers_among(std::vector<Finalist> trials, const SessionState& state,
                                        double champion_ms) {
  std::vector<Finalist> chosen, disturbed;
  for (Finalist& trial : trials) {
    const bool is_disturbed = state.trial_numbered(trial.trial).result.is_disturbed;
    (is_disturbed ? disturbed : chosen).push_back(std::move(trial));
  }
  keep_fastest(chosen, kChallengers, kChallengeRatio * champion_ms);
  keep_fastest(disturbed, kDisturbedChallengers, kDisturbedChallengeRatio * champion_ms);
  std::ranges::move(disturbed, std::back_inserter(chosen));
  return chosen;
}

double final_race_s(const Task& task, const TaskProgress& progress) {
  // Each sample may follow a run that warms the caches.
  const double each_ms =
      2 * std::max(kFinalTiming.budget_ms, kFinalTiming.fewest_samples * progress.latest_ms.value_or(0));
  return (kChallengers + 2) * each_ms / 1e3 * static_cast<double>(task.timed_sizes.size());
}

void Referee::open_round() {
  const SessionState& state = context_.state();
  const Trial* best = state.best_trial(task_);
  if (best == nullptr || !best->result.latency_ms()) return;
  if (!champion_ || champion_->trial != best->id) {
    champion_.reset();
    std::erase_if(runners_up_, [&](const Finalist& other) { return other.trial == best->id; });
    const std::optional<Schedule> schedule = schedule_of(*best, space_);
    if (!schedule) return;
    champion_ = {best->id, 0,
                 context_.builder().build_again(space_.concrete_nest(*schedule), state.header().target)};
  }
  champion_->latency_ms = state.progress(task_).latest_ms.value();
}

void Referee::close_round(std::vector<Finalist> challengers, bool strict) {
  challengers = challengers_among(std::move(challengers), context_.state(),
                                  champion_ ? champion_->latency_ms : HUGE_VAL);
  if (!challengers.empty()) race(std::move(challengers), kRoundTiming, strict, false);
}

void Referee::retime(const std::vector<Finalist>& kernels) {
  const std::vector<Measurement> results = bench_.race(images_of(kernels), kFinalTiming);
  if (results.front().status != TrialStatus::Ok) return;
  Retiming pass{context_.state().tasks()[task_].name, context_.elapsed_s()};
  pass.disturbed = results.front().is_disturbed;
  for (size_t k = 0; k < kernels.size(); ++k) {
    const auto [low, high] = median_interval(results[k].samples_ms);
    pass.latency_ms[kernels[k].trial] = median(results[k].samples_ms);
    pass.interval_ms[kernels[k].trial] = {low, high};
  }
  context_.record(pass);
}

void Referee::run_final() {
  if (!runners_up_.empty()) race(runners_up_, kFinalTiming, false, true);
}

size_t Referee::winner_of(const Race& race, const std::vector<Measurement>& results, bool strict) const {
  const SessionState& state = context_.state();
  const auto entrant = [&](size_t at) {
    return DisturbedEntrant{state.standing(state.position_of(race.entries[at].trial)).value(),
                            results[at].samples_ms};
  };
  size_t winner = 0;
  for (size_t at = 1; at < results.size(); ++at) {
    if (race.lost_cores) {
      if (unseats_despite_disturbance(entrant(at), entrant(winner))) winner = at;
      continue;
    }
    const bool proven =
        !champion_ || unseats(results[at].samples_ms, results.front().samples_ms, strict || race.disturbed);
    if (proven && race.entries[at].latency_ms < race.entries[winner].latency_ms) winner = at;
  }
  return winner;
}

void Referee::correct_roofs(const Race::Entry& entry) {
  const SessionState& state = context_.state();
  const std::optional<Schedule> schedule = schedule_of(state.trial_numbered(entry.trial), space_);
  if (!schedule) return;
  const Work work = work_in(state.tasks()[task_], space_[schedule->sketch].sketch());
  const Target& target = state.header().target;
  if (bound_of(work, target, state.limits()).ms <= entry.latency_ms) return;
  context_.record(Probe::of(context_.elapsed_s(), raised_for(work, entry.latency_ms, target, state.limits()),
                            entry.trial));
}

void Referee::race(std::vector<Finalist> entrants, const TimingSettings& timing, bool strict, bool final) {
  if (context_.stopped()) return;
  const SessionState& state = context_.state();
  if (champion_) entrants.insert(entrants.begin(), *champion_);
  bool default_joins = false;
  if (const std::optional<size_t> position = state.progress(task_).default_trial;
      position && bench_.baseline() && schedule_of(state.trials()[*position], space_)) {
    const int id = state.trials()[*position].id;
    default_joins = entrants.front().trial != id;
    if (default_joins) {
      std::erase_if(entrants, [&](const Finalist& entrant) { return entrant.trial == id; });
      entrants.push_back({id, 0, bench_.baseline().value()});
    }
  }
  std::vector<Measurement> results;
  for (int attempt = 0; attempt < kMaxAttempts; ++attempt) {
    results = bench_.race(images_of(entrants), timing);
    if (results.front().status != TrialStatus::Ok) return;
    const bool default_wins = default_joins && results.back().latency_ms() < results.front().latency_ms();
    if (!champion_ || !default_wins || results.front().is_disturbed) break;
  }

  Race record{state.tasks()[task_].name, context_.elapsed_s(), {}, {}, final};
  for (size_t e = 0; e < entrants.size(); ++e) {
    entrants[e].latency_ms = median(results[e].samples_ms);
    record.entries.push_back(
        {entrants[e].trial, entrants[e].latency_ms, median_interval(results[e].samples_ms)});
  }
  record.lost_cores = results.front().is_disturbed;
  record.disturbed = record.lost_cores || state.disturbance_in(record) > 1;
  const size_t winner = winner_of(record, results, strict);
  record.winner = entrants[winner].trial;
  context_.record(record);
  correct_roofs(record.entries[winner]);

  const double winner_ms = entrants[winner].latency_ms;
  std::erase_if(runners_up_, [&](const Finalist& earlier) { return has(entrants, earlier.trial); });
  for (Finalist& earlier : runners_up_) earlier.latency_ms *= entrants.front().latency_ms / winner_ms;
  for (Finalist& entrant : entrants) {
    if (entrant.trial == record.winner) {
      champion_ = std::move(entrant);
    } else {
      runners_up_.push_back({entrant.trial, entrant.latency_ms / winner_ms, std::move(entrant.image)});
    }
  }
  keep_fastest(runners_up_, kChallengers);
}

}  // namespace runnel
