#pragma once

#include <memory>

#include "engine/measure/protocol.h"
#include "engine/support/process.h"

namespace runnel {

/// Thrown out of a measurement when the user stops the run. Nothing is learned of the candidate.
class Interrupted : public std::exception {};

/// A task as the runner sees it.
struct RunnerTask {
  TestCase test;
  /// The first kernel that passed its check. Every new worker compares whole outputs with this one's.
  std::optional<KernelImage> baseline{};
  double timeout_s = 10;
};

/// Measures kernels in a worker process. Any failure costs that one measurement: the worker is
/// replaced, since a wrong kernel may have damaged its memory.
class Runner {
 public:
  /// `should_stop` is asked while the runner waits.
  Runner(Target target, std::function<bool()> should_stop);

  /// Checks each kernel, then times them in turn. If one fails, all get its failure.
  /// Throws `SystemError` if no worker can be started for the task.
  std::vector<Measurement> measure(RunnerTask& task, const std::vector<const KernelImage*>& kernels,
                                   const TimingSettings& settings);

  /// Measures a CPU's limits, the bandwidths only if asked. They are 0 if the worker fails.
  DeviceLimits probe(bool bandwidths);

 private:
  void insist(const protocol::Request& request, double timeout_s);
  void start_worker();
  void get_ready(const RunnerTask& task);
  protocol::Reply ask(const protocol::Request& request, double timeout_s);

  Target target_;
  std::function<bool()> should_stop_;
  std::unique_ptr<ChildProcess> worker_;
  std::string task_key_;  ///< Of the task that the worker holds.
};

}  // namespace runnel
