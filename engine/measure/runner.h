#pragma once

#include "engine/measure/kernel_samples.h"
#include "engine/measure/test_case.h"
#include "engine/measure/worker_pool.h"
#include "engine/tensor/computation.h"

namespace runnel {

/// A task as the runner sees it.
struct RunnerTask {
  TestCase test;
  /// The first kernel that passed its check. Every new worker compares whole outputs with this one's.
  std::optional<KernelImage> baseline{};
  double timeout_s = 10;
  double fastest_ms = 0;  ///< A shorter timing cannot be true.
  SizeValues sizes{};     ///< Those of the test.
};

/// It costs that one profile.
class ProfileFailure : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Measures kernels in worker processes, and checks what those report. Any failure of a kernel costs that one
/// measurement. Its calls throw as `WorkerPool::run` does.
class Runner {
 public:
  /// `should_stop` is asked while the runner waits. `on_notice` hears of workers that were lost.
  Runner(Target target, ShouldStop should_stop, const WorkerLinks& workers = {},
         WorkerPool::OnNotice on_notice = {});

  size_t worker_count() const { return pool_.size(); }

  /// Checks each kernel, then times them in turn on one worker. If one fails, all get its failure.
  std::vector<Measurement> measure(RunnerTask& task, const std::vector<const KernelImage*>& kernels,
                                   const TimingSettings& settings);

  /// Checks and times each kernel by itself, on whichever worker is free. `next_timing` is asked before each
  /// begins, and nothing drops the rest. `take` gets a kernel's position and result, on the caller's thread.
  void measure_each(RunnerTask& task, std::span<const KernelImage* const> kernels,
                    const std::function<std::optional<TimingSettings>()>& next_timing,
                    const std::function<void(size_t, Measurement)>& take);

  /// Checks a CPU kernel, and samples it while it runs. Throws `ProfileFailure` if either fails.
  KernelSamples profile(RunnerTask& task, const KernelImage& kernel);

  /// As `Device::measure_limits`. They are also 0 if the worker fails.
  DeviceLimits probe(bool bandwidths);

 private:
  using Kernels = std::vector<const KernelImage*>;

  void measure_groups(RunnerTask& task, const std::vector<Kernels>& groups,
                      const std::function<std::optional<TimingSettings>()>& next_timing,
                      const std::function<void(size_t, std::vector<Measurement>)>& take);

  Target target_;
  WorkerPool pool_;
};

/// Chooses inputs that suit the computation, and evaluates the corners of the output and a seeded sample of
/// the rest, or all of a small output.
TestCase make_test_case(const Computation& computation, bool cold_constants);

}  // namespace runnel
