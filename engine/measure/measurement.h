#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "engine/formula/size.h"
#include "engine/support/statistics.h"

namespace runnel {

/// A `Rejected` kernel compiled but was not worth a launch. A `Predicted` one compiled and had no device.
enum class TrialStatus : uint8_t {
  Ok,
  CompileError,
  RuntimeError,
  Crash,
  Timeout,
  WrongResult,
  Rejected,
  Predicted
};

/// The word that logs use, such as "wrong_result".
std::string status_name(TrialStatus status);
std::optional<TrialStatus> status_named(const std::string& name);

/// What became of one candidate. It has samples exactly if its status is `Ok`.
struct Measurement {
  TrialStatus status = TrialStatus::Ok;
  std::string message{};
  /// Over a range, a sample is the geometric mean of one at each of the task's timed sizes.
  std::vector<double> samples_ms{};
  std::vector<double> by_size_ms{};  ///< Over a range: the median at each of those sizes.
  /// Other programs kept taking its cores, so the kernel may be much faster than its samples say.
  bool is_disturbed = false;

  /// The median sample.
  std::optional<double> latency_ms() const;
};

/// One model in Runnel and in ONNX Runtime, timed in turns.
struct PeerRace {
  std::string peer;      ///< Its name and version.
  std::string provider;  ///< The part of it that ran the model.
  double latency_ms = 0;
  double peer_ms = 0;
  double lowest_speedup = 0, highest_speedup = 0;  ///< Of the single turns.
  double max_error = 0;  ///< The largest difference in an output, over that output's largest value.
  std::string numbers = "float32";  ///< See `narrowest_numbers`.
  SizeValues
      sizes{};  ///< Of a model with ranges. Without them, its times are geometric means over several races.
  /// Of the two medians over the turns. They are 0 if unknown.
  ConfidenceInterval interval_ms{}, peer_interval_ms{};
  double tolerance = 0;  ///< The session's, if it has rounded any product.
  double rms_error = 0;  ///< The `error_against` the peer, of the worst output with floats.

  double speedup() const { return peer_ms / latency_ms; }
};

/// How long to sample. A zero leaves that choice to the worker.
struct TimingSettings {
  int number = 0;  ///< Runs in one sample.
  int repeat = 0;  ///< Samples.
  /// With `repeat` open, a kernel is sampled for about this long, and at least `fewest_samples` times.
  double budget_ms = 12;
  int fewest_samples = 3;
  /// With `repeat` open, sampling ends once two samples show a kernel to be slower than this.
  double hopeless_ms = 0;
};

}  // namespace runnel
