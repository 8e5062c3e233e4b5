#include "engine/measure/worker_link.h"

#include <fmt/format.h>

#include <cmath>

#include "engine/support/text.h"

namespace runnel {
namespace {

/// For a launcher to hand its allocation back.
constexpr double kGraceS = 1;
/// What a connection may add to a request's own time.
constexpr double kLatencyS = 5;
constexpr double kMinBytesPerSecond = 2e4;
constexpr size_t kShownNoise = 500;

}  // namespace

std::string WorkerLink::name() const {
  return command_.empty() ? "the worker" : fmt::format("the worker '{}'", printable(command_));
}

std::optional<Machine> WorkerLink::start(const ShouldStop& should_stop) {
  close();
  if (command_.empty()) {
    process_ = std::make_unique<ChildProcess>(std::vector<std::string>{beside_executable("runnel-worker")});
    return {};
  }
  process_ = std::make_unique<ChildProcess>(std::vector<std::string>{"/bin/sh", "-c", command_});
  std::string banner;
  protocol::Reply reply = exchange(protocol::encode(protocol::Hello{}, launch_timeout_s_), launch_timeout_s_,
                                   should_stop, &banner);
  if (reply.machine) return std::move(reply.machine);
  close();
  throw WorkerLost(TrialStatus::RuntimeError, name() + " names no device: " + reply.message);
}

void WorkerLink::insist_on(const Target& target, const Machine& machine) {
  const std::string instead = why_unlike(machine, target);
  if (instead.empty()) return;
  close();
  throw InputError(
      fmt::format("{} has {}, and the session is for {}; only workers of one kind share a session", name(),
                  instead, target.description()));
}

protocol::Reply WorkerLink::ask(const protocol::Request& request, double timeout_s,
                                const ShouldStop& should_stop) {
  const Frame frame = protocol::encode(request, timeout_s);
  const double transfer_s = std::floor(static_cast<double>(frame.payload.size()) / kMinBytesPerSecond);
  protocol::Reply reply = exchange(frame, timeout_s + kLatencyS + transfer_s, should_stop, nullptr);
  if (reply.status != TrialStatus::Ok) task_key_.clear();
  return reply;
}

protocol::Reply WorkerLink::exchange(const Frame& request, double timeout_s, const ShouldStop& should_stop,
                                     std::string* noise) {
  protocol::Reply reply;
  const std::optional<NoReply> failure = process_->channel().ask(
      request, timeout_s, should_stop, [&](const Frame& frame) { reply = protocol::decode_reply(frame); },
      noise);
  if (!failure) return reply;
  const std::string explanation = process_->end_and_explain(
      kGraceS, failure->fault, noise != nullptr ? printable(trimmed(*noise).substr(0, kShownNoise)) : "");
  close();
  if (should_stop()) throw Interrupted();
  throw WorkerLost(failure->is_late         ? TrialStatus::Timeout
                   : failure->fault.empty() ? TrialStatus::Crash
                                            : TrialStatus::RuntimeError,
                   name() + " " + explanation);
}

void WorkerLink::close() {
  if (process_) process_->end(kGraceS);
  process_.reset();
  task_key_.clear();
}

}  // namespace runnel
