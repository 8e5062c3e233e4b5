#include "sessions/tuning/referee.h"

#include <algorithm>

#include "sessions/log/resolution.h"

namespace runnel {
namespace {

/// The round's fastest challenge the best if they are within this ratio of it, since the machine drifts.
constexpr size_t kChallengers = 3;
constexpr double kChallengeRatio = 1.5;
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

void keep_fastest(std::vector<Finalist>& finalists) {
  std::ranges::stable_sort(finalists, {}, &Finalist::latency_ms);
  finalists.resize(std::min(finalists.size(), kChallengers));
}

}  // namespace

// If the lowest median always won, the lead would wander among near equals, and from there to worse ones.
bool unseats(const std::vector<double>& challenger_ms, const std::vector<double>& champion_ms, bool strict) {
  const double gain = 1 - median(challenger_ms) / median(champion_ms);
  if (gain < kMinGain) return false;
  return (!strict && gain >= kPlainGain) || faster_p_value(challenger_ms, champion_ms) <= kSignificance;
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
  keep_fastest(challengers);
  std::erase_if(challengers, [&](const Finalist& other) {
    return champion_ && other.latency_ms > kChallengeRatio * champion_->latency_ms;
  });
  if (!challengers.empty()) race(std::move(challengers), kRoundTiming, strict, false);
}

void Referee::retime(const std::vector<Finalist>& kernels) {
  const std::vector<Measurement> results = bench_.race(images_of(kernels), kFinalTiming);
  if (results.front().status != TrialStatus::Ok) return;
  Retiming pass{context_.state().tasks()[task_].name, context_.elapsed_s()};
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
    if (!champion_ || !default_joins || results.front().latency_ms() <= results.back().latency_ms()) break;
  }

  Race record{state.tasks()[task_].name, context_.elapsed_s(), {}, {}, final};
  for (size_t e = 0; e < entrants.size(); ++e) {
    entrants[e].latency_ms = median(results[e].samples_ms);
    record.entries.push_back(
        {entrants[e].trial, entrants[e].latency_ms, median_interval(results[e].samples_ms)});
  }
  record.disturbed = state.disturbance_in(record) > 1;
  size_t winner = 0;
  for (size_t e = 0; e < entrants.size(); ++e) {
    const bool proven =
        !champion_ || unseats(results[e].samples_ms, results.front().samples_ms, strict || record.disturbed);
    if (proven && entrants[e].latency_ms < entrants[winner].latency_ms) winner = e;
  }
  record.winner = entrants[winner].trial;
  context_.record(record);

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
  keep_fastest(runners_up_);
}

}  // namespace runnel
