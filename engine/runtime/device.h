#pragma once

#include <functional>
#include <memory>
#include <span>

#include "engine/runtime/kernel_image.h"
#include "engine/target/target.h"

namespace runnel {

/// Floats in a device's memory. The address means something to that device only.
using DeviceMemory = std::shared_ptr<float>;

/// A kernel that is loaded and ready to start. It must not outlive its device.
class Kernel {
 public:
  virtual ~Kernel() = default;
  virtual void prepare(std::span<float* const> parameters) = 0;
  virtual void run(std::span<float* const> parameters) = 0;
};

/// Where kernels run. Work takes effect in the order of the calls. Failures throw `SystemError`.
class Device {
 public:
  virtual ~Device() = default;

  /// Whether the host can use its addresses.
  virtual bool shares_host_memory() const { return false; }
  /// Aligned to a cache line at least. Must not outlive the device.
  virtual DeviceMemory allocate(int64_t elements) = 0;
  virtual void upload(float* to, std::span<const float> from) = 0;
  virtual void download(std::span<float> to, const float* from) = 0;
  virtual void fill(float* to, int64_t elements, uint32_t bits) = 0;
  /// Within the device's memory.
  virtual void copy(float* to, std::span<const float> from) = 0;
  /// Pushes buffers out of the caches, so that their next reader waits for main memory.
  virtual void evict(const std::vector<std::span<const float>>& buffers) = 0;

  /// Leaves each core's own caches as the kernel before another does: with the part of `result` that the core
  /// wrote, and nothing else. A device with one cache for all has nothing to do.
  virtual void hand_over(const std::vector<std::span<float>>& /*result*/) {}

  virtual std::unique_ptr<Kernel> load(const KernelImage& image) = 0;
  /// Returns a function that starts the kernels which `work` starts, at the lowest cost: on a GPU, as one
  /// CUDA graph. `work` may only run kernels, and they and their buffers must outlive the result.
  virtual std::function<void()> record(const std::function<void()>& work) = 0;
  /// The same, but the function waits for the kernels and gives their milliseconds, without what it takes to
  /// launch them from the host.
  virtual std::function<double()> record_timed(const std::function<void()>& work) = 0;
};

std::unique_ptr<Device> open_device(const Target& target);

}  // namespace runnel
