#include "sessions/tuning/task_tuner.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <utility>

#include "engine/loops/print.h"
#include "engine/schedule/stored_sketch.h"
#include "engine/search/ranking.h"
#include "engine/support/usable_cores.h"
#include "sessions/log/resolution.h"
#include "sessions/tuning/task_bench.h"
#include "sessions/tuning/task_scheduler.h"
#include "sessions/tuning/transfer.h"

namespace runnel {
namespace {

/// A candidate this many times slower than the best is not worth more samples.
constexpr double kHopelessRatio = 3;
/// A GPU thread that spills more has lost its register tile.
constexpr int64_t kMaxSpillBytes = 256;
/// Schedules that are compiled before any is timed. More would overrun a budget.
constexpr size_t kMaxBuiltTogether = 16;
/// In the rest of a budget, refinement goes first.
constexpr double kExploringShare = 0.75;
constexpr double kNearRoofline = 0.97;
constexpr size_t kRoundsBetweenLooksAtOthers = 3;
/// Over a range, so many schedules are tried for each of a few sizes, in the rounds that look for parts.
constexpr size_t kPicksForPart = 4;
constexpr size_t kSizesInRoundForParts = 3;
/// Paths take as much of the log as a round's trials, so after these first descents only some are kept.
constexpr size_t kDescentsAllKept = 32;
constexpr size_t kDescentsForEachKept = 16;

std::string resources_text(const GpuResources& used) {
  return used.registers == 0
             ? ""
             : fmt::format("{} registers, {} bytes spilled", used.registers, used.spill_bytes);
}

}  // namespace

TaskTuner::TaskTuner(TuningContext& context, size_t task_index)
    : context_(context),
      index_(task_index),
      space_(space_of(task(), context.state().header().target)),
      works_(works_in(task(), space_)),
      bench_(context.state().header(), task(), context.runner(), context.settings().timeout_s,
             hash_combine(context.settings().seed, progress().trials.size())),
      referee_(context, task_index, space_, bench_),
      splitter_(context, task_index, space_, bench_),
      earlier_trials_(progress().trials.size()) {
  const TuneSettings& settings = context.settings();
  // A resumed run must not draw the same seeds as the run before it.
  const uint64_t seed = hash_combine(hash_combine(settings.seed, index_), earlier_trials_);
  explorer_ = make_policy(settings.search, {space_,
                                            context.model(),
                                            seed,
                                            {.smooths = settings.uses("smoothing"),
                                             .steps_in_logarithms = settings.uses("log-scaling"),
                                             .follows_gradient = settings.uses("descent"),
                                             .climbs = settings.uses("climbing")}});
  if (settings.refine && settings.search != kDropletSearch && !context.state().header().predict_only) {
    refiner_ = make_policy(kDropletSearch, {space_, context.model(), seed});
    refiner_->share_history_of(*explorer_);
  }

  for (const size_t position : progress().trials) {
    const Trial& trial = context.state().trials()[position];
    const std::optional<Schedule> schedule =
        trial.origin == "default" ? schedule_of(trial, space_) : std::nullopt;
    // If it failed, that may have been the compiler's or a worker's fault.
    has_default_ |= schedule && trial.figure_ms();
    if (trial.origin == "default") bench_.check_also_where_it_failed(trial.result);
    if (schedule && trial.result.latency_ms())
      bench_.set_baseline(
          context.builder().build_again(space_.concrete_nest(*schedule), context.state().header().target));
  }
  learn();
  if (const Winners winners = winners_for(context.state(), task(), space_); !winners.why_adapted.empty()) {
    for (const auto& [trial, schedule] : winners.schedules) {
      // No race would follow another prediction of it.
      if (!context.state().header().predict_only || !explorer_->history().contains(schedule))
        carried_.push_back(schedule);
    }
  }
  for (const SessionState& source : context.sources()) {
    std::ranges::copy(starts_from(source, task(), space_), std::back_inserter(starts_));
  }
}

// A prediction may guide the policy's seeds, but only a measurement trains the model.
void TaskTuner::learn() {
  const SessionState& state = context_.state();
  for (; learned_trials_ < progress().trials.size() && !context_.stopped(); ++learned_trials_) {
    const size_t position = progress().trials[learned_trials_];
    const Trial& trial = state.trials()[position];
    const std::optional<Schedule> schedule = namesake_of(trial, space_);
    if (!schedule) continue;
    const std::optional<double> latency_ms = state.steady_ms(position);
    // A schedule whose loops have changed may be tried again.
    if (space_[schedule->sketch].key() == trial.sketch_key) explorer_->observe(*schedule, latency_ms);
    if (!latency_ms || trial.result.status != TrialStatus::Ok || state.is_only_disturbed(position)) continue;
    // Only the timings at one size compete with each other.
    for (size_t size = 0; size < task().timed_sizes.size(); ++size) {
      const double share = task().has_range() ? trial.result.by_size_ms[size] / trial.figure_ms().value() : 1;
      context_.model().observe(
          task().key + std::string(size, '+'),
          space_[schedule->sketch].model_inputs({schedule->knobs}, task().timed_sizes[size]).row(0),
          *latency_ms * share);
    }
  }
  const Trial* best = state.best_trial(index_);
  if (const std::optional<Schedule> leader = best != nullptr ? schedule_of(*best, space_) : std::nullopt) {
    explorer_->follow(*leader);
  }
}

size_t TaskTuner::trials_left(double share) const {
  const auto left = [&](std::optional<int> budget, size_t done) {
    return budget ? std::max(static_cast<size_t>(std::ceil(share * *budget)), done) - done : SIZE_MAX;
  };
  return std::min(left(context_.settings().trials, context_.trials_done()),
                  left(context_.settings().task_trials, trials_done()));
}

bool TaskTuner::is_closing() const {
  const TuneSettings& settings = context_.settings();
  return trials_left(kExploringShare) == 0 ||
         spent_s_ >= kExploringShare * settings.task_seconds.value_or(INFINITY) ||
         context_.seconds_left() < (1 - kExploringShare) * settings.seconds.value_or(0);
}

double TaskTuner::roofline_ms() const { return runnel::roofline_ms(context_.state(), index_, works_); }

bool TaskTuner::is_near_roofline() const {
  return !context_.state().header().predict_only &&
         roofline_ms() >= kNearRoofline * progress().latest_ms.value_or(INFINITY);
}

bool TaskTuner::retired() const {
  const TuneSettings& settings = context_.settings();
  const size_t fruitless = progress().trials.size() - progress().trials_at_last_gain;
  const double spent_s = spent_s_ + (round_start_s_ ? context_.elapsed_s() - *round_start_s_ : 0);
  return exhausted_ || (at_roofline_ && is_near_roofline()) || trials_left(1) == 0 ||
         spent_s >= settings.task_seconds.value_or(INFINITY) ||
         (settings.early_stop && fruitless >= static_cast<size_t>(*settings.early_stop));
}

void TaskTuner::build_default() {
  if (has_default_ || !default_build_.empty()) return;
  const LoopNest nest = space_.concrete_nest(space_.default_schedule());
  built_.insert(stable_hash(to_string(nest)));
  default_build_ = build({nest});
}

void TaskTuner::measure_default() {
  build_default();
  take_over(std::exchange(has_default_, true) ? std::vector<Finalist>{} : time_default());
}

std::vector<Finalist> TaskTuner::time_default() {
  context_.model().focus_on(task().key);
  if (bench_.is_mostly_one_value() && !context_.state().header().predict_only) {
    context_.record(Notice{
        context_.elapsed_s(),
        fmt::format(
            "{} gives mostly one value on all inputs that were tried, so its check may miss a wrong kernel",
            task().name)});
  }
  std::vector<Finalist> measured =
      measure({space_.default_schedule()}, std::exchange(default_build_, {}), "default");
  learn();
  if (progress().trials.empty()) return measured;
  if (const Trial& last = context_.state().trials()[progress().trials.back()]; !last.figure_ms()) {
    bench_.check_also_where_it_failed(last.result);
    std::ranges::copy(space_.stand_ins(), std::back_inserter(starts_));
  }
  return measured;
}

// A best of other loops cannot race, so this race replaces it. Until that is logged, each run carries it
// anew.
void TaskTuner::take_over(std::vector<Finalist> of_default) {
  if (carried_.empty() || !context_.may_go_on()) return;
  on_request_ = true;
  context_.model().focus_on(task().key);
  Round unrecorded;
  referee_.open_round();
  std::vector<Finalist> measured = try_schedules(std::exchange(carried_, {}), kCarriedOrigin, unrecorded);
  const Trial* best = context_.state().best_trial(index_);
  if (measured.empty() && best != nullptr && !schedule_of(*best, space_)) measured = std::move(of_default);
  referee_.close_round(std::move(measured), false);
  splitter_.run(true);
  learn();
  on_request_ = false;
}

TaskTuner::Batch TaskTuner::explore() {
  std::vector<Schedule> starts = std::exchange(starts_, {});
  const std::optional<size_t> first_round = explorer_->first_round_size();
  const bool is_first_round =
      first_round && context_.state().current_tasks().size() > 1 && progress().gains.empty();
  const size_t count = std::min(
      is_first_round ? starts.size() + std::max(*first_round, parallel_trials()) : explorer_->batch_size(),
      trials_left(refiner_ && !is_closing() ? kExploringShare : 1));
  if (first_round && explorations_++ % kRoundsBetweenLooksAtOthers == 1) {
    std::ranges::copy(starts_from(context_.state(), task(), space_), std::back_inserter(starts));
  }
  std::vector<Schedule> picks;
  const auto take = [&](const std::vector<Schedule>& offered) {
    for (const Schedule& schedule : offered) {
      const bool known =
          explorer_->history().contains(schedule) || std::ranges::find(picks, schedule) != picks.end();
      if (!known && picks.size() < count) picks.push_back(schedule);
    }
  };
  take(starts);
  if (picks.size() == count) return {picks, context_.settings().search};
  explorer_->set_deadline(context_.deadline());
  take(explorer_->propose(count - picks.size()));
  return {picks, context_.settings().search, explorer_->last_paths()};
}

TaskTuner::Batch TaskTuner::specialise() {
  std::vector<Schedule> picks;
  for (const auto& [size, start] : splitter_.next_to_improve(kSizesInRoundForParts)) {
    const SearchSpace at_size = space_.judged_at({task().timed_sizes[size]});
    const std::unique_ptr<Policy> policy = nearby_policy({at_size,
                                                          context_.model(),
                                                          hash_combine(rounds_, size),
                                                          {.locked = space_[start.sketch].layout_knobs()}},
                                                         start);
    policy->share_history_of(*explorer_);
    policy->set_deadline(context_.deadline());
    for (const Schedule& schedule : policy->propose(kPicksForPart)) {
      if (std::ranges::count(picks, schedule) == 0 && picks.size() < trials_left(1))
        picks.push_back(schedule);
    }
  }
  return {picks, kPartOrigin};
}

// A round without a gain hands over from exploration to refinement, or back.
TaskTuner::Batch TaskTuner::propose() {
  const auto refine = [&] {
    return Batch{refiner_->propose(std::min(refiner_->batch_size(), trials_left(1))), kDropletSearch};
  };
  const bool can_split = task().timed_sizes.size() > 1 && !context_.state().header().predict_only &&
                         context_.settings().search == kGradientSearch;
  // The parts depend on the best's layout of the weights, which settles first.
  ++rounds_;
  if (can_split && (rounds_ % 3 == 0 || (is_closing() && rounds_ % 3 == 2))) {
    if (Batch batch = specialise(); !batch.schedules.empty()) return batch;
  }
  if (refiner_ && !progress().gains.empty()) {
    const bool hands_over = trials_done() > 0 && progress().stale_rounds > 0;
    refining_ = is_closing() || refining_ != hands_over;
    if (Batch batch = refining_ ? refine() : Batch{}; !batch.schedules.empty()) return batch;
  }
  refining_ = false;
  Batch batch = explore();
  return batch.schedules.empty() && refiner_ ? refine() : batch;
}

size_t TaskTuner::parallel_trials() const {
  return std::min(std::max(static_cast<size_t>(usable_threads()), context_.runner().worker_count()),
                  kMaxBuiltTogether);
}

// A new task's first results should not wait for a whole batch of builds.
size_t TaskTuner::built_together() const {
  return std::clamp(progress().trials.size() - 1, parallel_trials(), kMaxBuiltTogether);
}

void TaskTuner::run_round() {
  play_round([this] {
    Batch batch = propose();
    exhausted_ = batch.schedules.empty() && !explorer_->is_still_looking();
    return batch;
  });
}

void TaskTuner::run_final() {
  referee_.run_final();
  splitter_.run(false);
}

void TaskTuner::record_paths(const Batch& batch) {
  const bool logs_round = explorations_ <= kDescentsAllKept || explorations_ % kDescentsForEachKept == 0;
  for (const auto& [index, paths] : batch.paths) {
    const bool is_tried =
        std::ranges::find(batch.schedules, index, &Schedule::sketch) != batch.schedules.end();
    const Sketch& sketch = space_[index].sketch();
    const Descent descent{task().name,
                          context_.elapsed_s(),
                          sketch.name,
                          sketch.knob_names(),
                          paths,
                          kept_steps(DescentSettings{}.steps + 1),
                          logs_round && is_tried};
    descent.is_logged ? context_.record(descent) : context_.announce(descent);
  }
}

void TaskTuner::play_round(const std::function<Batch()>& proposer) {
  Round round{task().name};
  const Stopwatch watch;
  round_start_s_ = context_.elapsed_s();
  context_.model().focus_on(task().key);
  // Borrowed starting points need no model, and should not wait for one.
  if (starts_.empty()) context_.refit();
  round.refit_s = watch.seconds();
  const Batch batch = context_.stopped() ? Batch{} : proposer();
  round.propose_s = watch.seconds() - round.refit_s;
  if (!batch.schedules.empty() && (on_request_ || context_.may_go_on())) {
    record_paths(batch);
    referee_.open_round();
    std::vector<Finalist> measured;
    for (std::span rest(batch.schedules); !rest.empty() && may_go_on();) {
      const std::span part = rest.first(std::min(rest.size(), built_together()));
      std::ranges::move(try_schedules({part.begin(), part.end()}, batch.origin, round),
                        std::back_inserter(measured));
      rest = rest.subspan(part.size());
    }
    referee_.close_round(std::move(measured), batch.origin == kDropletSearch);
    // A range that has no parts yet can wait for a round that looks for some.
    if (batch.origin == kPartOrigin || (progress().split && progress().split->parts.size() > 1))
      splitter_.run(batch.origin == kPartOrigin);
    learn();
    round.elapsed_s = context_.elapsed_s();
    round.measure_s = watch.seconds() - round.refit_s - round.propose_s - round.build_s;
    context_.record(round);
    // The last probe may have met a slow moment.
    if (is_near_roofline()) context_.probe();
    at_roofline_ = is_near_roofline();
  }
  spent_s_ += context_.elapsed_s() - std::exchange(round_start_s_, std::nullopt).value();
}

std::optional<Measurement> TaskTuner::judge_unrun(const Build& build, bool is_default) const {
  if (!build.image) return Measurement{TrialStatus::CompileError, build.error};
  const GpuResources& used = build.image->resources;
  if (used.spill_bytes > kMaxSpillBytes && !is_default)
    return Measurement{TrialStatus::Rejected, resources_text(used)};
  if (context_.state().header().predict_only)
    return Measurement{TrialStatus::Predicted, resources_text(used)};
  return {};
}

std::optional<TimingSettings> TaskTuner::next_timing(bool is_default, size_t size) {
  if (!is_default && !may_go_on()) return {};
  const Trial* best = context_.state().best_trial(index_);
  const double best_ms = best != nullptr && task().has_range() ? best->result.by_size_ms[size]
                                                               : progress().latest_ms.value_or(0);
  return TimingSettings{.number = context_.settings().number.value_or(0),
                        .repeat = context_.settings().repeat.value_or(0),
                        .hopeless_ms = kHopelessRatio * best_ms};
}

std::vector<Build> TaskTuner::build(const std::vector<LoopNest>& nests) {
  std::vector<Build> builds = context_.builder().build_all(nests, context_.state().header().target,
                                                           [&] { return context_.stopped(); });
  if (context_.stopped()) throw Interrupted();
  return builds;
}

std::vector<Finalist> TaskTuner::try_schedules(std::vector<Schedule> schedules, const std::string& origin,
                                               Round& round) {
  const Stopwatch watch;
  std::vector<LoopNest> nests;
  std::erase_if(schedules, [&](const Schedule& schedule) {
    LoopNest nest = space_.concrete_nest(schedule);
    const bool is_twin = !built_.insert(stable_hash(to_string(nest))).second && origin != kManualOrigin;
    if (is_twin) explorer_->observe(schedule, std::nullopt);
    if (!is_twin) nests.push_back(std::move(nest));
    return is_twin;
  });
  const std::vector<Build> builds = build(nests);
  round.build_s += watch.seconds();
  return measure(schedules, builds, origin);
}

std::vector<Finalist> TaskTuner::measure(const std::vector<Schedule>& schedules,
                                         const std::vector<Build>& builds, const std::string& origin) {
  const bool is_default = origin == "default";

  const std::vector<double> predictions = predict_schedules(space_, context_.model(), schedules);
  std::vector<Finalist> measured;
  const auto log_trial = [&](size_t s, const Measurement& result) {
    const int id = context_.state().next_trial_id();
    const SketchSpace& sketch = space_[schedules[s].sketch];
    if (!progress().sketches.contains(sketch.key())) {
      context_.record(StoredSketch{task().name, context_.elapsed_s(), sketch.key(),
                                   std::make_shared<const nlohmann::json>(sketch_to_json(sketch.sketch()))});
    }
    context_.record(Trial{id, task().name, sketch.sketch().name, space_.named_knobs(schedules[s]), origin,
                          context_.elapsed_s(), std::exp(predictions[s]), result, builds[s].milliseconds,
                          sketch.key()});
    if (const std::optional<double> latency = result.latency_ms())
      measured.push_back({id, *latency, builds[s].image.value()});
  };
  std::vector<size_t> runnable;
  std::vector<const KernelImage*> images;
  for (size_t s = 0; s < schedules.size() && (is_default || may_go_on()); ++s) {
    if (const std::optional<Measurement> verdict = judge_unrun(builds[s], is_default)) {
      log_trial(s, *verdict);
    } else {
      runnable.push_back(s);
      images.push_back(&builds[s].image.value());
    }
  }
  bench_.measure_each(
      images, [&](size_t size) { return next_timing(is_default, size); },
      [&](size_t at, Measurement result) {
        const std::string used =
            result.status == TrialStatus::Ok ? resources_text(images[at]->resources) : "";
        result.message += (result.message.empty() || used.empty() ? "" : "; ") + used;
        log_trial(runnable[at], result);
      });
  return measured;
}

}  // namespace runnel
