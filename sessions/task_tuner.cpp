#include "sessions/task_tuner.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "engine/codegen/codegen.h"
#include "engine/loops/print.h"

#include "engine/measure/make_test_case.h"

namespace runnel {
namespace {

constexpr size_t kBatch = 16;
/// A candidate this many times slower than the best is not worth more samples.
constexpr double kHopelessRatio = 3;
/// The round's fastest challenge the best if they are within this ratio of it, since the machine drifts.
constexpr size_t kChallengers = 3;
constexpr double kChallengeRatio = 1.5;
/// A GPU thread that spills more has lost its register tile.
constexpr int64_t kMostSpillBytes = 256;
constexpr TimingSettings kRaceTiming{.budget_ms = 25, .fewest_samples = 5};

/// Allows for a kernel that runs at a hundredth of the device's nominal rate.
double default_timeout_s(const Task& task, const Target& target) {
  return 10 + task.flops / (target.nominal_gflops() * 1e7);
}

}  // namespace

TaskTuner::TaskTuner(RunContext& context, size_t task_index)
    : context_(context),
      index_(task_index),
      space_(task().computation, context.state().header().target, task().cold_constants),
      runner_task_{make_test_case(task().computation, task().cold_constants)} {
  const TuneSettings& settings = context.settings();
  const Target& target = context.state().header().target;
  // A resumed run must not draw the same seeds as the run before it.
  const uint64_t seed = hash_combine(hash_combine(settings.seed, index_), progress().trials.size());
  policy_ = make_policy(settings.search, space_, context.model(), seed);
  runner_task_.timeout_s = settings.timeout_s.value_or(default_timeout_s(task(), target));
  for (const size_t position : progress().trials) {
    const Trial& trial = context.state().trials()[position];
    const std::optional<Schedule> schedule = space_.find(trial.sketch, trial.knobs);
    if (!schedule) continue;
    learn(*schedule, trial);
    has_default_ |= trial.origin == "default";
    if (trial.origin == "default" && trial.result.latency_ms()) {
      runner_task_.baseline = compile(space_.concrete_nest(*schedule), target);
    }
  }
}

// A prediction may guide the policy's seeds, but only a measurement trains the model.
void TaskTuner::learn(const Schedule& schedule, const Trial& trial) {
  policy_->observe(schedule, trial.figure_ms());

  if (const std::optional<double> latency_ms = trial.result.latency_ms()) {
    context_.model().observe(task().key, space_[schedule.sketch].model_inputs({schedule.knobs}).row(0),
                             *latency_ms);
  }
}

Measurement TaskTuner::judge(const Build& build, bool is_default) {
  if (!build.image) return {TrialStatus::CompileError, build.error};
  const GpuResources& used = build.image->resources;
  const std::string report =
      used.registers == 0 ? ""
                          : fmt::format("{} registers, {} bytes spilled", used.registers, used.spill_bytes);
  if (used.spill_bytes > kMostSpillBytes && !is_default) return {TrialStatus::Rejected, report};
  if (context_.state().header().predict_only) return {TrialStatus::Predicted, report};
  const TimingSettings timing{.number = context_.settings().number,
                              .repeat = context_.settings().repeat,
                              .hopeless_ms = kHopelessRatio * progress().best_ms.value_or(0)};
  Measurement result = context_.runner().measure(runner_task_, {&*build.image}, timing).front();
  if (result.status == TrialStatus::Ok) result.message = report;
  return result;
}

bool TaskTuner::retired() const {
  const std::optional<int> patience = context_.settings().early_stop;
  return exhausted_ || (patience && progress().trials.size() - progress().trials_at_last_gain >=
                                        static_cast<size_t>(*patience));
}

void TaskTuner::measure_default() {
  if (std::exchange(has_default_, true)) return;
  Round unrecorded;
  try_schedules({space_.default_schedule()}, "default", unrecorded);
}

void TaskTuner::run_round() {
  Round round{task().name};
  const Stopwatch watch;
  context_.model().refit();
  round.refit_s = watch.seconds();
  const std::vector<Schedule> proposals = policy_->propose(std::min(kBatch, context_.trials_left()));
  round.propose_s = watch.seconds() - round.refit_s;
  exhausted_ = proposals.empty();
  if (exhausted_) return;

  std::optional<Finalist> champion = incumbent();
  race(std::move(champion), try_schedules(proposals, context_.settings().search, round));
  round.elapsed_s = context_.elapsed_s();
  round.measure_s = watch.seconds() - round.refit_s - round.propose_s - round.build_s;
  context_.record(round);
}

std::vector<TaskTuner::Finalist> TaskTuner::try_schedules(std::vector<Schedule> schedules,
                                                          const std::string& origin, Round& round) {
  const Stopwatch watch;
  std::vector<LoopNest> nests;
  std::erase_if(schedules, [&](const Schedule& schedule) {
    LoopNest nest = space_.concrete_nest(schedule);
    const bool is_twin = !built_.insert(stable_hash(to_string(nest))).second;
    if (is_twin) policy_->observe(schedule, std::nullopt);
    if (!is_twin) nests.push_back(std::move(nest));
    return is_twin;
  });
  const std::vector<Build> builds = build_all(nests, context_.state().header().target);
  round.build_s = watch.seconds();

  std::vector<Finalist> measured;
  for (size_t s = 0; s < schedules.size() && (origin == "default" || (context_.may_go_on() && !retired()));
       ++s) {
    const SketchSpace& sketch = space_[schedules[s].sketch];
    const double predicted_ms =
        std::exp(context_.model().predict(sketch.model_inputs({schedules[s].knobs})).front());
    const std::optional<KernelImage>& image = builds[s].image;
    const Measurement result = judge(builds[s], origin == "default");
    const int id = context_.state().next_trial_id();
    context_.record(Trial{id, task().name, sketch.sketch().name, space_.named_knobs(schedules[s]), origin,
                          context_.elapsed_s(), predicted_ms, result, builds[s].milliseconds});
    const std::optional<double> latency = result.latency_ms();
    learn(schedules[s], context_.state().trials().back());
    if (latency && image) measured.push_back({id, *latency, *image});
  }
  return measured;
}

std::optional<TaskTuner::Finalist> TaskTuner::incumbent() {
  const Trial* best = context_.state().best_trial(index_);
  if (best == nullptr || !best->result.latency_ms()) return {};
  if (!best_image_.contains(best->id)) {
    const std::optional<Schedule> schedule = space_.find(best->sketch, best->knobs);
    if (!schedule) return {};
    best_image_ = {{best->id, compile(space_.concrete_nest(*schedule), context_.state().header().target)}};
  }
  return Finalist{best->id, progress().best_ms.value_or(0), best_image_.at(best->id)};
}

// The fastest of many noisy timings is partly luck, so it must beat the best side by side to replace it.
void TaskTuner::race(std::optional<Finalist> champion, std::vector<Finalist> challengers) {
  std::ranges::sort(challengers, {}, &Finalist::latency_ms);
  challengers.resize(std::min(challengers.size(), kChallengers));
  std::erase_if(challengers, [&](const Finalist& other) {
    return champion && other.latency_ms > kChallengeRatio * champion->latency_ms;
  });
  if (challengers.empty() || context_.stopped()) return;
  if (champion) challengers.insert(challengers.begin(), std::move(*champion));
  // While the default is near, it runs too, so that no winner owes its place to a slow moment of the
  // default's.
  if (progress().default_trial && runner_task_.baseline &&
      progress().default_ms <= kChallengeRatio * challengers.front().latency_ms) {
    const int id = context_.state().trials()[*progress().default_trial].id;
    if (std::ranges::find(challengers, id, &Finalist::trial) == challengers.end()) {
      challengers.push_back({id, 0, *runner_task_.baseline});
    }
  }

  std::vector<const KernelImage*> images(challengers.size());
  std::ranges::transform(challengers, images.begin(),
                         [](const Finalist& finalist) { return &finalist.image; });
  const std::vector<Measurement> results = context_.runner().measure(runner_task_, images, kRaceTiming);
  Race record{task().name, context_.elapsed_s(), {}};
  for (size_t f = 0; f < challengers.size(); ++f) {
    const std::optional<double> latency = results[f].latency_ms();
    if (!latency) return;
    record.entries.push_back({challengers[f].trial, *latency});
  }
  context_.record(record);
  const auto winner =
      std::ranges::find(challengers, context_.state().best_trial(index_)->id, &Finalist::trial);
  if (winner != challengers.end()) best_image_ = {{winner->trial, winner->image}};
}

}  // namespace runnel
