#include "engine/measure/runner.h"

#include <algorithm>

#include "engine/measure/judgement.h"
#include "engine/support/statistics.h"

namespace runnel {
namespace {

/// Opening a GPU or filling gigabytes of input is slow, and no candidate's fault.
constexpr double kSetUpTimeoutS = 120;

void insist(const protocol::Reply& reply) {
  if (reply.status != TrialStatus::Ok) throw SystemError("the worker cannot get ready: " + reply.message);
}

protocol::Reply load(WorkerLink& link, const RunnerTask& task, size_t slot, const KernelImage& image,
                     double timeout_s, const ShouldStop& should_stop) {
  protocol::Reply reply = link.ask(protocol::Load{slot, image.at(task.sizes)}, timeout_s, should_stop);
  if (reply.status != TrialStatus::Ok && reply.outputs.empty()) return reply;
  const std::string fault = fault_in_outputs(task.test, reply.outputs, reply.disputed);
  if (fault.empty()) return reply;
  link.set_task_key({});
  return {TrialStatus::WrongResult, fault};
}

void open_device(WorkerLink& link, const Target& target, const ShouldStop& should_stop) {
  if (link.task_key().empty()) insist(link.ask(protocol::OpenDevice{target}, kSetUpTimeoutS, should_stop));
}

void start_task(WorkerLink& link, const RunnerTask& task, const ShouldStop& should_stop) {
  if (link.task_key() == task.test.key) return;
  const double timeout_s = kSetUpTimeoutS + task.timeout_s;
  insist(link.ask(protocol::StartTask{task.test}, timeout_s, should_stop));
  if (task.baseline) insist(load(link, task, 0, *task.baseline, timeout_s, should_stop));
  link.set_task_key(task.test.key);
}

bool is_believable(const std::vector<double>& samples_ms, const RunnerTask& task) {
  return !samples_ms.empty() && std::ranges::min(samples_ms) >= 0 &&
         (median(samples_ms) > task.fastest_ms || task.test.output_elements == 0);
}

std::vector<Measurement> check_and_time(WorkerLink& link, const RunnerTask& task,
                                        const std::vector<const KernelImage*>& kernels,
                                        const TimingSettings& settings, const ShouldStop& should_stop) {
  protocol::Reply reply;
  for (size_t slot = 0; slot < kernels.size() && reply.status == TrialStatus::Ok; ++slot) {
    reply = load(link, task, slot, *kernels[slot], task.timeout_s, should_stop);
  }
  if (reply.status == TrialStatus::Ok) {
    // The limit is for one run. Timing repeats runs that are known to end, so it gets one limit for each.
    const double samples = settings.repeat > 0 ? settings.repeat : settings.fewest_samples;
    const double runs = samples * std::max(settings.number, 1) * static_cast<double>(kernels.size());
    reply = link.ask(protocol::Time{kernels.size(), settings}, std::min(task.timeout_s * runs + 1, 1e9),
                     should_stop);
  }
  const auto is_sound = [&](const std::vector<double>& samples) {
    return is_believable(samples, task) && samples.size() == reply.samples_ms.front().size();
  };
  if (reply.status == TrialStatus::Ok &&
      (reply.samples_ms.size() != kernels.size() || !std::ranges::all_of(reply.samples_ms, is_sound))) {
    link.set_task_key({});
    reply = {TrialStatus::RuntimeError, "the worker reported timings that cannot be true"};
  }
  std::vector<Measurement> results(kernels.size(), {reply.status, reply.message});
  for (size_t slot = 0; slot < kernels.size() && reply.status == TrialStatus::Ok; ++slot) {
    results[slot].samples_ms = reply.samples_ms[slot];
    results[slot].is_disturbed = reply.is_disturbed;
  }
  return results;
}

}  // namespace

Runner::Runner(Target target, ShouldStop should_stop, const WorkerLinks& workers,
               WorkerPool::OnNotice on_notice)
    : target_(std::move(target)), pool_(target_, std::move(should_stop), workers, std::move(on_notice)) {}

void Runner::measure_groups(RunnerTask& task, const std::vector<Kernels>& groups,
                            const std::function<std::optional<TimingSettings>()>& next_timing,
                            const std::function<void(size_t, std::vector<Measurement>)>& take) {
  std::vector<std::vector<Measurement>> results(groups.size());
  std::mutex timing_mutex;
  TimingSettings timing;
  const auto prepare = [&](WorkerLink& link, const ShouldStop& should_stop) {
    open_device(link, target_, should_stop);
    start_task(link, task, should_stop);
  };
  const auto work = [&](size_t job, WorkerLink& link, const ShouldStop& should_stop) {
    std::unique_lock lock(timing_mutex);
    const TimingSettings settings = timing;
    lock.unlock();
    results[job] = check_and_time(link, task, groups[job], settings, should_stop);
  };
  const auto finish = [&](size_t job, bool done, const std::optional<WorkerLost>& loss) {
    if (!done) results[job].assign(groups[job].size(), {loss.value().status(), loss.value().what()});
    Measurement& first = results[job].front();
    if (first.status == TrialStatus::Ok && loss)
      first.message = std::string("requeued, since ") + loss->what();
    if (first.status == TrialStatus::Ok && !task.baseline) task.baseline = *groups[job].front();
    take(job, std::move(results[job]));
  };
  const auto may_start = [&] {
    const std::optional<TimingSettings> next = next_timing();
    const std::scoped_lock lock(timing_mutex);
    timing = next.value_or(timing);
    return next.has_value();
  };
  pool_.run({groups.size(), prepare, work, finish, may_start});
}

std::vector<Measurement> Runner::measure(RunnerTask& task, const std::vector<const KernelImage*>& kernels,
                                         const TimingSettings& settings) {
  std::vector<Measurement> results;
  measure_groups(
      task, {kernels}, [&] { return std::optional(settings); },
      [&](size_t, std::vector<Measurement> found) { results = std::move(found); });
  return results;
}

// Until one has passed and become the baseline, the kernels go one at a time.
void Runner::measure_each(RunnerTask& task, std::span<const KernelImage* const> kernels,
                          const std::function<std::optional<TimingSettings>()>& next_timing,
                          const std::function<void(size_t, Measurement)>& take) {
  for (size_t first = 0; first < kernels.size();) {
    std::vector<Kernels> groups(task.baseline ? kernels.size() - first : 1);
    for (size_t g = 0; g < groups.size(); ++g) groups[g] = {kernels[first + g]};
    measure_groups(task, groups, next_timing, [&](size_t job, std::vector<Measurement> found) {
      take(first + job, std::move(found.front()));
    });
    first += groups.size();
  }
}

KernelSamples Runner::profile(RunnerTask& task, const KernelImage& kernel) {
  constexpr double kSamplingS = 0.2;
  // For the sampling of a short kernel, and for a run each to warm up, to sample and to count.
  const double timeout_s = 5 + 3 * task.timeout_s;
  protocol::Reply reply;
  const auto prepare = [&](WorkerLink& link, const ShouldStop& should_stop) {
    open_device(link, target_, should_stop);
    start_task(link, task, should_stop);
  };
  const auto work = [&](size_t, WorkerLink& link, const ShouldStop& should_stop) {
    reply = load(link, task, 0, kernel, task.timeout_s, should_stop);
    if (reply.status == TrialStatus::Ok)
      reply = link.ask(protocol::Profile{kSamplingS}, timeout_s, should_stop);
  };
  const auto finish = [&](size_t, bool done, const std::optional<WorkerLost>& loss) {
    if (!done) reply = {loss.value().status(), loss.value().what()};
  };
  pool_.run({1, prepare, work, finish, [] { return true; }});
  if (reply.status != TrialStatus::Ok) throw ProfileFailure(reply.message);
  if (!reply.profile || reply.profile->by_offset.empty()) throw ProfileFailure("the worker took no sample");
  return *reply.profile;
}

DeviceLimits Runner::probe(bool bandwidths) {
  constexpr double kProbeTimeoutS = 10;
  DeviceLimits limits;
  pool_.run(
      {1, [&](WorkerLink& link, const ShouldStop& should_stop) { open_device(link, target_, should_stop); },
       [&](size_t, WorkerLink& link, const ShouldStop& should_stop) {
         limits = link.ask(protocol::Probe{bandwidths}, kProbeTimeoutS, should_stop).limits;
       },
       [](size_t, bool, const std::optional<WorkerLost>&) {}, [] { return true; }});
  return limits;
}

}  // namespace runnel
