#pragma once

#include <map>

#include "engine/measure/measurement.h"
#include "engine/measure/test_case.h"
#include "engine/runtime/device.h"

namespace runnel {

/// Checks and times the kernels of one task on a device. It runs inside the worker.
class TestStand {
 public:
  TestStand(Device& device, TestCase test);

  /// Loads a kernel into `slot`, runs it once and checks its output: against the reference's samples,
  /// and in full against the first kernel that passed. Returns what is wrong, if anything.
  std::optional<std::string> mount(size_t slot, const KernelImage& image);

  /// Samples the kernels in the first `slots` slots in turn, so that drift hits all alike.
  std::vector<std::vector<double>> time(size_t slots, const TimingSettings& settings);

 private:
  /// A buffer between two guard zones.
  struct Guarded {
    DeviceMemory memory;
    int64_t capacity = 0;
    int64_t elements = 0;
    float* data() const;
  };

  struct Mounted {
    std::unique_ptr<Kernel> kernel;
    std::vector<Guarded> extras;
    std::vector<float*> parameters;
    std::vector<std::span<const float>> constants;  ///< What a run reads of them, in device memory.
    std::map<int, std::function<void()>> batches;   ///< Recorded runs, by how many.
    double first_run_ms = 0;
  };

  void poison(Guarded& buffer, int64_t elements);
  bool guards_hold(const Guarded& buffer);
  std::optional<std::string> check(const Mounted& mounted);
  bool runs_apart(const Mounted& mounted) const;
  void set_caches_up(const Mounted& mounted);
  double sample(Mounted& mounted, int runs);

  Device& device_;
  TestCase test_;
  std::vector<Guarded> arguments_;
  Guarded output_;
  std::vector<float> actual_;
  std::vector<float> baseline_;
  std::vector<Mounted> slots_;
};

}  // namespace runnel
