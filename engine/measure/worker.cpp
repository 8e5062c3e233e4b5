#include "engine/measure/worker.h"

#include "engine/measure/protocol.h"
#include "engine/measure/test_stand.h"
#include "engine/runtime/cpu_limits.h"
#include "engine/support/error.h"

namespace runnel {
namespace {

class Worker {
 public:
  protocol::Reply operator()(const protocol::Hello&) const { return {.machine = probe_machine(true)}; }

  protocol::Reply operator()(const protocol::OpenDevice& request) {
    stand_.reset();
    device_ = open_device(request.target);
    target_ = request.target;
    return {};
  }

  protocol::Reply operator()(const protocol::StartTask& request) {
    if (!device_) throw SystemError("no device is open");
    stand_.reset();
    stand_ = std::make_unique<TestStand>(*device_, request.test);
    return {};
  }

  protocol::Reply operator()(const protocol::Mount& request) {
    TestStand::Verdict verdict = stand().mount(request.slot, request.image);
    return {.status = verdict.problem.empty() ? TrialStatus::Ok : TrialStatus::WrongResult,
            .message = std::move(verdict.problem),
            .outputs = std::move(verdict.sampled)};
  }

  protocol::Reply operator()(const protocol::Time& request) {
    return {.samples_ms = stand().time(request.slot_count, request.settings)};
  }

  protocol::Reply operator()(const protocol::Probe& request) const {
    constexpr double kSecondsForEachRate = 0.02;
    if (!device_ || target_.is_gpu()) throw SystemError("no CPU is open");
    return {.limits = measure_cpu_limits(target_, kSecondsForEachRate, request.bandwidths)};
  }

 private:
  TestStand& stand() {
    if (!stand_) throw SystemError("no task is started");
    return *stand_;
  }

  Target target_;
  std::unique_ptr<Device> device_;
  std::unique_ptr<TestStand> stand_;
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
