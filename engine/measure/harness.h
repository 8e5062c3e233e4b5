#pragma once

#include <map>

#include "engine/measure/kernel_samples.h"
#include "engine/measure/measurement.h"
#include "engine/measure/test_case.h"
#include "engine/runtime/core_watch.h"
#include "engine/runtime/device.h"
#include "engine/tensor/host_tensor.h"

namespace runnel {

/// Checks and times the kernels of one task on a device. It runs inside the worker.
class Harness {
 public:
  /// It takes over the inputs that `last` has filled already, such as the weights of one task at another
  /// size.
  Harness(Device& device, TestCase test, std::unique_ptr<Harness> last);

  struct CheckResult {
    std::string problem;  ///< Empty if none was found.
    /// If all of the output was written: that at the test's offsets, and then at the disputed ones.
    std::vector<double> sampled{};
    std::vector<int64_t> disputed{};  ///< Some of the offsets at which it is unlike the first kernel's.
  };

  /// Loads a kernel into `slot`, runs it once, and compares its whole output with the first kernel's. The
  /// caller compares what is `sampled` with the reference, and makes a new harness if they differ.
  CheckResult load(size_t slot, const KernelImage& image);

  struct Samples {
    std::vector<std::vector<double>> by_slot_ms;
    bool is_disturbed = false;  ///< A slot's median rests on runs that lost their cores.
  };

  /// Samples the kernels in the first `slots` slots in turn, so that drift hits all alike. A sample that
  /// loses its cores to another program is taken again, for a bounded time.
  Samples time(size_t slots, const TimingSettings& settings);

  /// Runs the first slot's kernel as a timing does, for about so long, and sees where a CPU's threads are.
  KernelSamples profile(double seconds);

 private:
  /// A buffer between two guard zones.
  struct Guarded {
    DeviceMemory memory;
    size_t capacity = 0;
    Device::Bytes data{};
  };

  struct Sample {
    double ms = 0;  ///< Of one run.
    bool is_disturbed = false;
  };

  /// The time for disturbed samples, and for waiting until the cores are free.
  struct Patience {
    double allowed_ms;
    double spent_ms = 0;
  };

  struct LoadedKernel {
    std::unique_ptr<Kernel> kernel;
    std::vector<Guarded> extras;
    std::vector<void*> parameters;
    std::vector<Device::Bytes> constants;  ///< What a run reads of them, in device memory.
    /// The parameters again, each time with a copy of the constants of its own, so that cold runs can follow
    /// at once.
    std::vector<std::vector<void*>> spare_parameters;
    Guarded spares;
    std::map<int, std::function<double()>> batches;  ///< Recorded runs, by how many.
    Sample first_run;
  };

  void poison(Guarded& buffer, size_t bytes);
  bool guards_hold(const Guarded& buffer);
  CheckResult check(const LoadedKernel& loaded);
  std::optional<int64_t> first_unlike_beyond_doubles() const;
  std::vector<int64_t> disputed_offsets() const;
  void make_spares(LoadedKernel& loaded);
  bool runs_apart(const LoadedKernel& loaded) const;
  void set_caches_up(const LoadedKernel& loaded);
  double sample(LoadedKernel& loaded, int runs);
  Sample watched_sample(LoadedKernel& loaded, int runs, const CoreWatch& cores);
  Sample patient_sample(LoadedKernel& loaded, int runs, const CoreWatch& cores, Patience& patience);
  Sample estimate(LoadedKernel& loaded, const CoreWatch& cores, Patience& patience);
  int runs_for(const LoadedKernel& loaded, double estimate_ms) const;

  Device& device_;
  TestCase test_;
  std::vector<Guarded> arguments_;
  Guarded output_;
  HostTensor actual_;
  HostTensor baseline_{{}, DataType::Float32, {}};
  std::vector<LoadedKernel> slots_;
};

}  // namespace runnel
