#include "engine/measure/runner.h"

#include <fmt/core.h>

#include "engine/support/error.h"
#include "engine/support/stopwatch.h"

namespace runnel {

/// Opening a GPU or filling gigabytes of input is slow, and no candidate's fault.
constexpr double kSetUpTimeoutS = 120;

Runner::Runner(Target target, std::function<bool()> should_stop)
    : target_(std::move(target)), should_stop_(std::move(should_stop)) {}

protocol::Reply Runner::ask(const protocol::Request& request, double timeout_s) {
  const Stopwatch watch;
  const auto keep_waiting = [&] { return watch.seconds() < timeout_s && !should_stop_(); };
  const Channel channel(worker_->channel(), worker_->channel());
  const std::optional<Frame> frame =
      channel.send(protocol::encode(request), keep_waiting) ? channel.receive(keep_waiting) : std::nullopt;
  protocol::Reply reply;
  if (frame) {
    reply = protocol::decode_reply(*frame);
  } else if (watch.seconds() >= timeout_s) {
    reply = {TrialStatus::Timeout, fmt::format("no answer within {:g} s", timeout_s)};
  } else {
    const std::string ending = worker_->terminate();
    reply = {TrialStatus::Crash, "the worker ended with " + (ending.empty() ? "status 0" : ending)};
  }
  if (reply.status != TrialStatus::Ok) {
    worker_.reset();
    task_key_.clear();
  }
  if (!frame && should_stop_()) throw Interrupted();
  return reply;
}

void Runner::insist(const protocol::Request& request, double timeout_s) {
  const protocol::Reply reply = ask(request, kSetUpTimeoutS + timeout_s);
  if (reply.status != TrialStatus::Ok) throw SystemError("the worker cannot get ready: " + reply.message);
}

void Runner::start_worker() {
  if (worker_) return;
  worker_ = std::make_unique<ChildProcess>(std::vector<std::string>{beside_executable("runnel-worker")},
                                           ChildProcess::Errors::Inherit);
  insist(protocol::OpenDevice{target_}, 0);
}

void Runner::get_ready(const RunnerTask& task) {
  start_worker();
  if (task_key_ == task.test.key) return;
  insist(protocol::StartTask{task.test}, task.timeout_s);
  if (task.baseline) insist(protocol::Mount{0, *task.baseline}, task.timeout_s);
  task_key_ = task.test.key;
}

DeviceLimits Runner::probe(bool bandwidths) {
  constexpr double kProbeTimeoutS = 10;
  start_worker();
  return ask(protocol::Probe{bandwidths}, kProbeTimeoutS).limits;
}

std::vector<Measurement> Runner::measure(RunnerTask& task, const std::vector<const KernelImage*>& kernels,
                                         const TimingSettings& settings) {
  get_ready(task);
  protocol::Reply reply;
  for (size_t slot = 0; slot < kernels.size() && reply.status == TrialStatus::Ok; ++slot) {
    reply = ask(protocol::Mount{slot, *kernels[slot]}, task.timeout_s);
    if (reply.status == TrialStatus::Ok && !task.baseline) task.baseline = *kernels[slot];
  }
  if (reply.status == TrialStatus::Ok) {
    // The limit is for one run. Timing repeats runs that are known to end, so it gets one limit for each.
    const double samples = settings.repeat > 0 ? settings.repeat : settings.fewest_samples;
    const double runs = samples * std::max(settings.number, 1) * static_cast<double>(kernels.size());
    reply = ask(protocol::Time{kernels.size(), settings}, task.timeout_s * runs + 1);
  }
  std::vector<Measurement> results(kernels.size(), {reply.status, reply.message});
  for (size_t slot = 0; slot < kernels.size() && reply.status == TrialStatus::Ok; ++slot) {
    results[slot].samples_ms = reply.samples_ms.at(slot);
  }
  return results;
}

}  // namespace runnel
