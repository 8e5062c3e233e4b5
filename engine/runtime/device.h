#pragma once

#include <functional>
#include <memory>
#include <span>

#include "engine/runtime/c/device.h"
#include "engine/runtime/kernel_image.h"
#include "engine/target/target.h"

namespace runnel {

/// The address means something to its device only.
using DeviceMemory = std::shared_ptr<void>;

/// Throws the C runtime's message unless all went well: `InputError` for a bad argument or a value out of
/// range, and otherwise `SystemError`.
void check_status(model_status status);
/// The other way, for a function that the C runtime calls: `check_status` then throws what `work` threw.
model_status as_status(const std::function<void()>& work);

/// A kernel that is loaded and ready to start. It must not outlive its device.
class Kernel {
 public:
  Kernel(const Kernel&) = delete;
  Kernel& operator=(const Kernel&) = delete;
  ~Kernel();

  void prepare(std::span<void* const> parameters) {
    start(launches().first(image_.prepare.size()), parameters);
  }
  void run(std::span<void* const> parameters) { start(launches_of_run(), parameters); }
  /// Those that prepare, and then the others.
  std::span<const device_launch> launches() const { return launches_; }
  std::span<const device_launch> launches_of_run() const { return launches().last(image_.compute.size()); }
  void start(std::span<const device_launch> launches, std::span<void* const> parameters);

 private:
  friend class Device;
  Kernel(device_driver& driver, KernelImage image);

  device_driver& driver_;
  KernelImage image_;
  std::vector<device_launch> launches_;
  device_code code_{};
  std::shared_ptr<void> linked_;
};

/// A device of the C runtime, with what only trials need besides. Only the thread that opens it may use it.
/// Work takes effect in the order of the calls, and failures throw `SystemError`.
class Device {
 public:
  virtual ~Device();

  device_driver& driver() const { return *driver_; }
  bool shares_host_memory() const { return driver_->shares_host_memory != 0; }

  /// Aligned to a cache line at least. Must not outlive the device.
  DeviceMemory allocate(size_t bytes);
  void upload(void* to, const void* from, size_t bytes) {
    check_status(driver_->write(&driver(), to, from, bytes));
  }
  void download(void* to, const void* from, size_t bytes) {
    check_status(driver_->read(&driver(), to, from, bytes));
  }
  std::unique_ptr<Kernel> load(const KernelImage& image);

  using Bytes = std::span<std::byte>;
  /// With a pattern of four bytes.
  virtual void fill(Bytes to, uint32_t bits) = 0;
  /// Within the device's memory.
  void copy(void* to, Bytes from) { check_status(driver_->copy(&driver(), to, from.data(), from.size())); }
  /// Pushes buffers out of the caches, so that their next reader waits for main memory.
  virtual void evict(const std::vector<Bytes>& buffers) = 0;
  /// Leaves each core's own caches as the kernel before another does: with the part of `result` that the core
  /// wrote, and nothing else. A device with one cache for all has nothing to do.
  virtual void hand_over(const std::vector<Bytes>& /*result*/) {}
  /// Returns a function that starts the kernels which `work` starts, waits for them, and gives their
  /// milliseconds without what it takes to launch them. They and their buffers must outlive it.
  virtual std::function<double()> record_timed(const std::function<void()>& work) = 0;
  /// Runs plain loops, each for about `seconds`, and gives the best rates that they reach. A rate that is not
  /// asked for, or that the device does not measure, is 0.
  virtual DeviceLimits measure_limits(double /*seconds*/, bool /*bandwidths*/) { return {}; }

 protected:
  Device(device_opener* open, model_options options);
  /// Supplies the functions, if the driver does not. The result keeps them alive.
  virtual std::shared_ptr<void> link(const std::string& /*binary*/, std::span<device_launch> /*launches*/) {
    return {};
  }

 private:
  std::unique_ptr<device_driver, void (*)(device_driver*)> driver_{nullptr,
                                                                   [](device_driver* d) { d->close(d); }};
};

std::unique_ptr<Device> open_device(const Target& target);

// Each is in the file of its device.
std::unique_ptr<Device> open_cpu_device(const Target& target);
std::unique_ptr<Device> open_cuda_device(const Target& target);

/// Calls `job` with each number below `count`, on the threads of a CPU device.
void run_on_pool(const Device& cpu, int64_t count, const std::function<void(int64_t)>& job);

/// `Device::measure_limits` of a CPU.
DeviceLimits measure_cpu_limits(Device& cpu, const Target& target, double seconds, bool bandwidths);

}  // namespace runnel

extern "C" device_opener device_open_cpu, device_open_cuda;
