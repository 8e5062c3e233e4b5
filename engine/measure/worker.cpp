#include "engine/measure/worker.h"

#include "engine/measure/harness.h"
#include "engine/measure/protocol.h"
#include "engine/support/error.h"

namespace runnel {
namespace {

class Worker {
 public:
  protocol::Reply operator()(const protocol::Hello&) const { return {.machine = probe_machine(true)}; }

  protocol::Reply operator()(const protocol::OpenDevice& request) {
    harness_.reset();
    device_ = open_device(request.target);

    return {};
  }

  protocol::Reply operator()(const protocol::StartTask& request) {
    if (!device_) throw SystemError("no device is open");
    harness_ = std::make_unique<Harness>(*device_, request.test, std::move(harness_));
    return {};
  }

  protocol::Reply operator()(const protocol::Load& request) {
    Harness::CheckResult result = harness().load(request.slot, request.image);
    return {.status = result.problem.empty() ? TrialStatus::Ok : TrialStatus::WrongResult,
            .message = std::move(result.problem),
            .outputs = std::move(result.sampled),
            .disputed = std::move(result.disputed)};
  }

  protocol::Reply operator()(const protocol::Time& request) {
    Harness::Samples samples = harness().time(request.slot_count, request.settings);
    return {.samples_ms = std::move(samples.by_slot_ms), .is_disturbed = samples.is_disturbed};
  }

  protocol::Reply operator()(const protocol::Profile& request) {
    return {.profile = harness().profile(request.seconds)};
  }

  protocol::Reply operator()(const protocol::Probe& request) const {
    constexpr double kSecondsForEachRate = 0.02;
    if (!device_) throw SystemError("no device is open");
    return {.limits = device_->measure_limits(kSecondsForEachRate, request.bandwidths)};
  }

 private:
  Harness& harness() {
    if (!harness_) throw SystemError("no task is started");
    return *harness_;
  }

  std::unique_ptr<Device> device_;
  std::unique_ptr<Harness> harness_;
};

}  // namespace

void serve_requests(const Channel& channel) {
  Worker worker;
  while (const std::optional<Frame> frame = channel.receive()) {
    protocol::Reply reply;
    try {
      reply = std::visit(worker, protocol::decode_request(*frame));
    } catch (const std::exception& error) {
      reply = {TrialStatus::RuntimeError, error.what()};
    }
    if (!channel.send(protocol::encode(reply))) return;
  }
}

}  // namespace runnel
