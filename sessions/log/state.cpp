#include "sessions/log/state.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "engine/graph/labels.h"
#include "engine/support/error.h"
#include "engine/support/text.h"

namespace runnel {

void check_by_size(const std::vector<double>& latencies_ms, size_t sizes) {
  if (latencies_ms.size() != sizes || !std::ranges::all_of(latencies_ms, [](double ms) { return ms > 0; }))
    throw InputError("it does not give each timed size a positive latency");
}

void SessionState::apply(Record record) {
  std::visit(
      [&](auto& content) {
        const double seconds = content.elapsed_s;
        add(std::move(content));
        elapsed_s_ = std::max(elapsed_s_, seconds);
      },
      record);
}

std::vector<size_t> SessionState::current_tasks() const {
  std::vector<size_t> current;
  for (size_t task = 0; task < tasks().size(); ++task) {
    if (!tasks()[task].is_superseded()) current.push_back(task);
  }
  return current;
}

void SessionState::add(StoredSketch sketch) {
  std::map<std::string, StoredSketch>& known = progress_[task_named(sketch.task)].sketches;
  const std::string key = sketch.key;
  known.emplace(key, std::move(sketch));
}

void SessionState::add(SampledProfile profile) {
  if (!has_trial(profile.trial) || trial_numbered(profile.trial).task != profile.task)
    throw InputError(fmt::format("a profile names trial {}, which its task does not have", profile.trial));
  TaskProgress& progress = progress_[task_named(profile.task)];
  progress.profiles.push_back(std::make_shared<const SampledProfile>(std::move(profile)));
}

const StoredSketch* SessionState::sketch_of(const Trial& trial) const {
  const std::map<std::string, StoredSketch>& known = progress_[task_named(trial.task)].sketches;
  return known.contains(trial.sketch_key) ? &known.at(trial.sketch_key) : nullptr;
}

void SessionState::add(Renewal renewal) {
  std::vector<Task> all = tasks();
  for (Task& task : renewal.tasks) {
    if (std::ranges::count(all, task.name, &Task::name) > 0)
      throw InputError(fmt::format("the task '{}' appears twice", task.name));
    all.push_back(std::move(task));
  }
  if (renewal.calls.empty()) throw InputError("a renewal has no call");
  check_calls(renewal.calls, all.size());
  for (Task& task : all) task.count = 0;
  for (const KernelCall& call : renewal.calls) ++all[call.task].count;
  distinguish_labels(all);
  TaskProgress fresh;
  fresh.predecessors = tasks().size();
  progress_.resize(all.size(), fresh);
  open_rounds_.resize(all.size());
  header_.tasks = std::move(all);
  header_.calls = std::move(renewal.calls);
  if (renewal.choice) header_.workload.choice = renewal.choice;
  bests_when_timed_.clear();
  if (!model_timings_.empty()) model_timings_.back().is_current = false;
  confirmation_.reset();
}

void SessionState::note_standing(size_t task, double seconds) {
  TaskProgress& progress = progress_[task];
  progress.standings.push_back(
      {seconds, progress.trials.size(), progress.best_ms.value(), progress.default_ms});
  if (const std::optional<double> best_ms = total_ms(&TaskProgress::best_ms))
    totals_.push_back({seconds, trials_.size(), *best_ms, total_ms(&TaskProgress::default_ms)});
  if (!bests_when_timed_.empty())
    model_timings_.back().is_current =
        std::ranges::equal(bests_when_timed_, progress_, {}, {}, &TaskProgress::best);
}

void SessionState::note_model_timing(double seconds, const Timing& timing) {
  if (!model_timings_.empty()) model_timings_.back().is_current = false;
  model_timings_.push_back({seconds, timing, total_ms(&TaskProgress::best_ms)});
  bests_when_timed_.resize(progress_.size());
  std::ranges::transform(progress_, bests_when_timed_.begin(), &TaskProgress::best);
}

void SessionState::add(const ModelChange& change) {
  if (change.networks != "shipped" && change.networks != "own" && change.networks != "none") {
    throw InputError(fmt::format("unknown networks '{}'", change.networks));
  }
  model_ = change;
  ++model_changes_;
}

void SessionState::add(Comparison comparison) {
  PeerRace& race = comparison.race;
  race.numbers = printable(race.numbers);
  if (!(race.latency_ms > 0) || !(race.peer_ms > 0)) throw InputError("a comparison has no positive latency");
  race.peer = printable(race.peer);
  race.provider = printable(race.provider);
  for (const auto& [name, value] : std::exchange(race.sizes, {})) race.sizes[printable(name)] = value;
  if (race.sizes.empty()) {
    note_model_timing(comparison.elapsed_s, measured_timing(race.latency_ms, race.interval_ms));
  } else {
    races_by_size_[race.sizes] = race;
  }
  compared_timelines_[race.sizes] = comparison.timeline;
  comparison_ = std::move(comparison);
}

void SessionState::make_best(size_t task, size_t position, double seconds) {
  TaskProgress& progress = progress_[task];
  progress.best_ms = standing_ms(position);
  if (!progress.is_pinned)
    progress.best_ms = std::min(*progress.best_ms, progress.default_ms.value_or(HUGE_VAL));
  progress.latest_ms = open_rounds_[task].champion_ms = progress.best_ms.value();
  progress.best = open_rounds_[task].champion = position;
  progress.best_interval_ms.reset();
  note_standing(task, seconds);
}

void SessionState::add(Confirmation confirmation) {
  if (!(confirmation.began_ms > 0) || !(confirmation.ended_ms > 0))
    throw InputError("a confirmation has no positive latency");
  for (const int trial : confirmation.changes) {
    if (!positions_.contains(trial) || !trial_numbered(trial).result.latency_ms())
      throw InputError(fmt::format("a confirmation names trial {}, which was not measured", trial));
  }
  for (const int trial : confirmation.changes) {
    make_best(task_named(trial_numbered(trial).task), positions_.at(trial), confirmation.elapsed_s);
  }
  note_model_timing(confirmation.elapsed_s,
                    measured_timing(confirmation.ended_ms, confirmation.ended_interval_ms));
  confirmation_ = std::move(confirmation);
}

void SessionState::check(const Steering& steering) const {
  if (steering.pinned != 0 &&
      (!has_trial(steering.pinned) || trial_numbered(steering.pinned).task != steering.task ||
       !trial_numbered(steering.pinned).figure_ms())) {
    throw InputError(
        fmt::format("trial {} cannot be pinned: the task has no such trial that passed", steering.pinned));
  }
}

void SessionState::add(const Steering& steering) {
  const size_t task = task_named(steering.task);
  check(steering);
  const bool pins = steering.pinned != 0;
  TaskProgress& progress = progress_[task];
  OpenRound& open = open_rounds_[task];
  progress.is_left_out = steering.left_out;
  if (!std::exchange(progress.is_pinned, pins)) open.unpinned_best = progress.best;
  const std::optional<size_t> best = pins ? positions_.at(steering.pinned) : open.unpinned_best;
  if (best == progress.best) return;
  make_best(task, best.value(), steering.elapsed_s);
  confirmation_.reset();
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
  const bool has_sizes = tasks()[task].has_range() && added.result.status == TrialStatus::Ok;
  check_by_size(added.result.by_size_ms, has_sizes ? tasks()[task].timed_sizes.size() : 0);
  if (!positions_.emplace(added.id, trials_.size()).second) {
    throw InputError(fmt::format("trial {} appears twice", added.id));
  }
  confirmation_.reset();
  progress.trials.push_back(trials_.size());
  const Trial& trial = trials_.emplace_back(std::move(added));
  slowdowns_.push_back(open_rounds_[task].slowdown);
  const std::optional<double> latency = trial.figure_ms();
  failed_ += latency ? 0 : 1;
  if (!latency) return;
  if (trial.origin == "default") {
    progress.default_trial = progress.trials.back();
    progress.default_ms = latency;
    if (!trial.result.is_disturbed) note_default(task, *latency);
  }
  if (progress.is_pinned) return;
  if (!progress.latest_ms || *latency < (1 - kMinGain) * *progress.latest_ms) {
    progress.trials_at_last_gain = progress.trials.size();
  }
  if (!progress.latest_ms || *latency < *progress.latest_ms) {
    const bool is_quiet = progress.best_ms == progress.latest_ms;
    progress.best_ms = std::min(*latency, progress.best_ms.value_or(HUGE_VAL));
    progress.latest_ms = latency;
    progress.best = progress.trials.back();
    if (!trial.result.samples_ms.empty())
      progress.best_interval_ms =
          is_quiet ? std::optional(median_interval(trial.result.samples_ms)) : std::nullopt;
    note_standing(task, trial.elapsed_s);
  }
  if (OpenRound& open = open_rounds_[task]; !open.champion) {
    open.champion = progress.best;
    open.champion_ms = *latency;
  }
}

void SessionState::add(const Round& round) {
  const size_t task = task_named(round.task);
  TaskProgress& progress = progress_[task];
  OpenRound& open = open_rounds_[task];
  const double best_ms = progress.latest_ms.value_or(0);
  progress.rounds.push_back({progress.trials.size(), open.champion});
  progress.gains.push_back(progress.best == open.champion ? 0
                                                          : std::max(1 - best_ms / open.champion_ms, 0.0));
  progress.stale_rounds = progress.gains.back() < kMinGain ? progress.stale_rounds + 1 : 0;
  open.champion = progress.best;
  open.champion_ms = best_ms;
}

void SessionState::add(Descent descent) {
  for (const DescentPath& path : descent.paths) {
    if (path.empty()) throw InputError("a path of a descent is empty");
    for (const std::vector<double>& point : path) {
      if (point.size() != descent.names.size() ||
          !std::ranges::all_of(point, [](double knob) { return knob > 0; })) {
        throw InputError("a point of a descent does not give each knob a positive value");
      }
    }
  }
  TaskProgress& progress = progress_[task_named(descent.task)];
  std::erase_if(progress.descents, [&](const auto& older) {
    return !older.second.is_logged && older.second.sketch == descent.sketch;
  });
  progress.descents.emplace(progress.rounds.size(), std::move(descent));
}

void SessionState::add(RangeSplit split) {
  const size_t task = task_named(split.task);
  check_by_size(split.by_size_ms, tasks()[task].timed_sizes.size());
  check_by_size(split.whole_ms, split.by_size_ms.size());
  Race members{split.task, 0, {}};
  for (const RangeSplit::Part& part : split.parts) members.entries.push_back({part.trial, 0});
  check(members);
  if (split.parts.front().from != 0 ||
      std::ranges::adjacent_find(split.parts, std::greater_equal{}, &RangeSplit::Part::from) !=
          split.parts.end())
    throw InputError("the parts of a split are out of order");
  progress_[task].split = std::move(split);
}

void SessionState::add(const Probe& probe) {
  limits_.seen = highest_of(limits_.seen, probe.limits());
  if (probe.trial == 0) limits_.probed = highest_of(limits_.probed, probe.limits());
}

void SessionState::add(const Retiming& pass) {
  for (const auto& [trial, latency_ms] : pass.latency_ms) {
    if (!positions_.contains(trial) || !(latency_ms > 0)) {
      throw InputError(fmt::format("a retiming names trial {}, which has no such timing", trial));
    }
  }
  progress_[task_named(pass.task)].retimings.push_back(pass);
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

}  // namespace runnel
