#pragma once

#include <variant>

#include "engine/measure/channel.h"
#include "engine/measure/measurement.h"
#include "engine/measure/test_case.h"
#include "engine/runtime/kernel_image.h"
#include "engine/target/target.h"

/// The worker answers each request with one reply.
namespace runnel::protocol {

struct OpenDevice {
  Target target;
};

struct StartTask {
  TestCase test;
};

struct Mount {
  size_t slot;
  KernelImage image;
};

struct Time {
  size_t slot_count;
  TimingSettings settings;
};

/// Asks a CPU for its limits.
struct Probe {
  bool bandwidths;
};

using Request = std::variant<OpenDevice, StartTask, Mount, Time, Probe>;

struct Reply {
  TrialStatus status = TrialStatus::Ok;
  std::string message{};
  std::vector<std::vector<double>> samples_ms{};  ///< For each slot, in answer to `Time`.
  DeviceLimits limits{};                          ///< In answer to `Probe`.
};

Frame encode(const Request& request);
Frame encode(const Reply& reply);
// Both throw `SystemError` for a frame that they do not understand.
Request decode_request(const Frame& frame);
Reply decode_reply(const Frame& frame);

}  // namespace runnel::protocol
