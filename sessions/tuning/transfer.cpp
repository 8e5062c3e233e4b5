#include "sessions/tuning/transfer.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "engine/schedule/structure.h"
#include "sessions/log/resolution.h"
#include "sessions/tuning/stage_match.h"

namespace runnel {
namespace {

constexpr size_t kMaxSeedTimings = 4096;
constexpr double kTrustInOtherDevice = 0.3;
constexpr size_t kStarts = 3;
/// An axis that is short in one of two tasks lacks some knobs there. With fewer in common, a start is a
/// guess.
constexpr double kLeastShareOfStart = 0.6;

/// For each stage of a computation, the stage most like it among some of a session's tasks.
class Donors {
 public:
  /// `candidates` must not be empty.
  Donors(const SessionState& state, const std::vector<size_t>& candidates, const Task& task) : state_(state) {
    const Computation& computation = task.computation;
    std::vector<StageLoops> wanted{{computation, heaviest_stage(computation)}};
    for (const Stage& stage : computation.stages) {
      if (&stage != &heaviest_stage(computation)) wanted.emplace_back(computation, stage);
    }
    for (const size_t candidate : candidates) {
      const std::vector<Match> offers = matches_in(candidate, wanted, task.key);
      if (matches_.empty()) matches_ = offers;
      for (size_t stage = 0; stage < wanted.size(); ++stage) {
        if (offers[stage].rank() < matches_[stage].rank()) matches_[stage] = offers[stage];
      }
    }
  }

  /// The task that has the match of the heaviest stage.
  size_t lead() const { return matches_.front().task; }
  double distance() const { return matches_.front().distance; }

  /// What the donors' bests chose, in the computation's own names. `of_lead` takes the place of the lead's.
  NamedSchedule carry(const Trial& of_lead) const {
    NamedSchedule carried;
    for (const Match& match : matches_) {
      const Trial* trial = match.task == lead() ? &of_lead : state_.best_trial(match.task);
      if (trial != nullptr && match.distance < StageLoops::kUnlike)
        match.stored.translate({trial->sketch, trial->knobs}, match.wanted, carried);
    }
    return carried;
  }

 private:
  struct Match {
    size_t task;
    StageLoops stored, wanted;
    double distance;
    bool is_unmeasured;
    size_t twins = 0;  ///< Of the wanted stages, in that task. Stages that were tuned together stay together.

    std::tuple<double, bool, ptrdiff_t, int> rank() const {
      return {distance, is_unmeasured, -static_cast<ptrdiff_t>(twins), stored.differences_from(wanted)};
    }
  };

  std::vector<Match> matches_in(size_t task, const std::vector<StageLoops>& wanted,
                                const std::string& key) const {
    const Task& known = state_.tasks()[task];
    std::vector<StageLoops> stages;
    stages.reserve(known.computation.stages.size());
    for (const Stage& stage : known.computation.stages) stages.emplace_back(known.computation, stage);
    std::vector<Match> matches;
    for (const StageLoops& own : wanted) {
      std::vector<Match> each;
      each.reserve(stages.size());
      for (const StageLoops& stored : stages)
        each.push_back({task, stored, own, stored.distance_to(own), state_.best_trial(task) == nullptr});
      matches.push_back(std::ranges::min(each, {}, &Match::rank));
    }
    const auto twins = static_cast<size_t>(std::ranges::count(matches, 0.0, &Match::distance));
    for (Match& match : matches) match.twins = twins + (known.key == key ? 1 : 0);
    return matches;
  }

  const SessionState& state_;
  std::vector<Match> matches_;  ///< That of the heaviest stage comes first.
};

/// The best, and those that serve a part of the range.
std::set<int> winning_trials(const SessionState& state, size_t task) {
  const RangeSplit split = state.parts_of(task);
  std::set<int> trials;
  for (const RangeSplit::Part& part : split.parts) trials.insert({split.whole, part.trial});
  return trials;
}

/// Whether a renewal has added the task, and nothing but its default has been tried since.
bool awaits_its_winners(const SessionState& state, size_t task) {
  const TaskProgress& progress = state.progress(task);
  return progress.predecessors > 0 && std::ranges::all_of(progress.trials, [&](size_t position) {
           return state.trials()[position].origin == "default";
         });
}

Winners own_winners(const SessionState& state, size_t task, const SearchSpace& space) {
  Winners winners{task};
  for (const int id : winning_trials(state, task)) {
    const Trial& trial = state.trial_numbered(id);
    winners.schedules[id] = nearest_to(trial, space);
    if (!schedule_of(trial, space))
      winners.why_adapted = "its tile sizes are carried to today's nearest sketch";
  }
  return winners;
}

/// Of the trials at `positions`, which were all measured. Each retiming is first brought to the level of the
/// trials' own figures, since the machine drifts between them.
std::vector<double> agreed_figures(const SessionState& state, size_t task,
                                   const std::vector<size_t>& positions) {
  std::map<int, std::vector<double>> logarithms;
  for (const size_t position : positions) {
    logarithms[state.trials()[position].id] = {std::log(state.steady_ms(position).value())};
  }
  for (const Retiming& pass : state.progress(task).retimings) {
    if (pass.disturbed) continue;
    std::vector<double> shifts;
    for (const auto& [trial, latency_ms] : pass.latency_ms) {
      if (logarithms.contains(trial)) shifts.push_back(std::log(latency_ms) - logarithms[trial].front());
    }
    const double shift = shifts.empty() ? 0 : median(shifts);
    for (const auto& [trial, latency_ms] : pass.latency_ms) {
      if (logarithms.contains(trial)) logarithms[trial].push_back(std::log(latency_ms) - shift);
    }
  }
  std::vector<double> figures(positions.size());
  std::ranges::transform(positions, figures.begin(), [&](size_t position) {
    return std::exp(median(logarithms.at(state.trials()[position].id)));
  });
  return figures;
}

}  // namespace

TaskTimings timings_of(const SessionState& state, size_t task, size_t most) {
  const Task& own = state.tasks()[task];
  const std::vector<size_t>& positions = state.progress(task).trials;
  const SearchSpace space(own.computation, state.header().target, own.cold_constants);
  TaskTimings timings{own.name};
  const size_t middle = own.timed_sizes.size() / 2;  // One size stands for a range.
  std::vector<size_t> measured;
  const size_t taken = std::min(most, positions.size());
  for (size_t pick = 0; pick < taken; ++pick) {
    const size_t position = positions[pick * positions.size() / taken];
    const Trial& trial = state.trials()[position];
    const std::optional<Schedule> schedule = namesake_of(trial, space);
    if (!schedule || trial.result.status != TrialStatus::Ok || state.is_only_disturbed(position)) continue;
    const Matrix row = space[schedule->sketch].model_inputs({schedule->knobs}, own.timed_sizes[middle]);
    timings.candidates.emplace_back(row.row(0).begin(), row.row(0).end());
    measured.push_back(position);
  }
  timings.latency_ms = agreed_figures(state, task, measured);
  for (size_t m = 0; own.has_range() && m < measured.size(); ++m) {
    const Trial& trial = state.trials()[measured[m]];
    timings.latency_ms[m] *= trial.result.by_size_ms[middle] / trial.figure_ms().value();
  }
  return timings;
}

void seed_model(CostModel& model, const SessionState& source, const Target& device) {
  const bool same_device = source.header().target.description() == device.description();
  for (size_t task = 0; task < source.tasks().size(); ++task) {
    const TaskTimings timings = timings_of(source, task, kMaxSeedTimings / source.tasks().size());
    if (timings.latency_ms.empty()) continue;
    // A name of its own keeps these timings from competing with this session's.
    const std::string name = source.header().target.description() + " " + source.tasks()[task].key;
    double scale = 1;
    if (!same_device) {
      std::vector<double> ratios = predict_each(model, timings);
      std::ranges::transform(
          ratios, timings.latency_ms, ratios.begin(),
          [](double predicted, double measured) { return std::exp(predicted) / measured; });
      scale = median(ratios);
    }
    for (size_t t = 0; t < timings.latency_ms.size(); ++t) {
      model.observe(name, timings.candidates[t], timings.latency_ms[t] * scale,
                    same_device ? 1 : kTrustInOtherDevice);
    }
  }
}

std::vector<Schedule> starts_from(const SessionState& source, const Task& task, const SearchSpace& space) {
  std::vector<size_t> tuned;
  for (size_t other = 0; other < source.tasks().size(); ++other) {
    const Trial* best = source.best_trial(other);
    if (&source.tasks()[other] != &task && best != nullptr && best->origin != "default")
      tuned.push_back(other);
  }
  std::vector<Schedule> starts;
  while (!tuned.empty() && starts.size() < kStarts) {
    const Donors donors(source, tuned, task);
    if (donors.distance() >= StageLoops::kUnlike) break;
    const auto [sketch, knobs] = donors.carry(*source.best_trial(donors.lead()));
    const std::optional<Schedule> start = space.adapt(sketch, knobs, kLeastShareOfStart);
    if (start && std::ranges::count(starts, *start) == 0) starts.push_back(*start);
    std::erase(tuned, donors.lead());
  }
  return starts;
}

Winners winners_for(const SessionState& state, const Task& task, const SearchSpace& space) {
  const std::optional<size_t> own = state.header().task_with(task.key);
  if (own && !awaits_its_winners(state, *own)) return own_winners(state, *own, space);
  std::vector<size_t> earlier(own ? state.progress(*own).predecessors : state.tasks().size());
  std::iota(earlier.begin(), earlier.end(), 0);
  const Donors donors(state, earlier, own ? state.tasks()[*own] : task);
  if (own && state.best_trial(donors.lead()) == nullptr) return own_winners(state, *own, space);
  Winners winners{donors.lead(), {}, "its tile sizes are carried from " + state.tasks()[donors.lead()].name};
  for (const int id : winning_trials(state, donors.lead())) {
    const auto [sketch, knobs] = donors.carry(state.trial_numbered(id));
    const std::optional<Schedule> near = knobs.empty() ? std::nullopt : space.adapt(sketch, knobs);
    winners.schedules[id] = near ? *near : space.default_schedule();
  }
  return winners;
}

}  // namespace runnel
