#pragma once

#include <variant>

#include "engine/measure/kernel_samples.h"
#include "engine/measure/measurement.h"
#include "engine/measure/test_case.h"
#include "engine/runtime/kernel_image.h"
#include "engine/runtime/machine.h"
#include "engine/support/channel.h"

/// The worker answers each request with one reply. After any but `Ok`, it has no device open.
namespace runnel::protocol {

/// Every reply carries it. Raise it with any change that an older peer would misread.
constexpr int kVersion = 5;

/// Asks for the machine's devices.
struct Hello {};

/// Starts anew, in a fresh process.
struct OpenDevice {
  Target target;
};

/// The reference's values stay with Runnel, so a worker cannot pass a kernel by its word alone.
struct StartTask {
  TestCase test;
};

struct Load {
  size_t slot;
  KernelImage image;
};

struct Time {
  size_t slot_count;
  TimingSettings settings;
};

/// Asks the device for its limits.
struct Probe {
  bool bandwidths;
};

/// Samples the kernel in the first slot while it runs.
struct Profile {
  double seconds;
};

using Request = std::variant<Hello, OpenDevice, StartTask, Load, Time, Probe, Profile>;

/// What the supervisor needs to know of a request.
struct Terms {
  double timeout_s;
  bool starts_anew;
};

struct Reply {
  TrialStatus status = TrialStatus::Ok;
  std::string message{};
  std::optional<Machine> machine{};               ///< In answer to `Hello`.
  std::vector<double> outputs{};                  ///< In answer to `Load`; see `Harness::CheckResult`.
  std::vector<std::vector<double>> samples_ms{};  ///< For each slot, in answer to `Time`.
  bool is_disturbed = false;                      ///< Said of those samples.
  DeviceLimits limits{};                          ///< In answer to `Probe`.
  std::vector<int64_t> disputed{};                ///< The offsets of the last `outputs`.
  std::optional<KernelSamples> profile{};         ///< In answer to `Profile`.
};

Frame encode(const Request& request, double timeout_s);
Frame encode(const Reply& reply);
// These throw `ProtocolError` for a frame that they do not understand.
Terms decode_terms(const Frame& request);
Request decode_request(const Frame& frame);
Reply decode_reply(const Frame& frame);

}  // namespace runnel::protocol
