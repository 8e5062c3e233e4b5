#include <algorithm>
#include <cstdlib>

#include "engine/runtime/c/pool.h"
#include "engine/runtime/cpu_code.h"
#include "engine/runtime/device.h"
#include "engine/support/stopwatch.h"
#include "engine/support/usable_cores.h"
#include "engine/target/host_cpu.h"

namespace runnel {
namespace {

constexpr size_t kLineBytes = 64;

void flush_lines(Device::Bytes bytes) {
#if defined(__x86_64__)
  const bool has_fast_flush = __builtin_cpu_supports("clflushopt");
  for (size_t at = 0; at < bytes.size(); at += kLineBytes) {
    if (has_fast_flush) {
      asm volatile("clflushopt %0" : : "m"(bytes[at]));
    } else {
      __builtin_ia32_clflush(&bytes[at]);
    }
  }
  __builtin_ia32_mfence();
#else
  for (size_t at = 0; at < bytes.size(); at += kLineBytes) {
    asm volatile("dc civac, %0" : : "r"(&bytes[at]));
  }
  asm volatile("dsb sy" ::: "memory");
#endif
}

class CpuDevice final : public Device {
 public:
  explicit CpuDevice(const Target& target)
      : Device(device_open_cpu, {target.cpu.threads, 0}),
        target_(target),
        threads_(std::min(target.cpu.threads, usable_threads())) {}

  void fill(Bytes to, uint32_t bits) override {
    in_parallel([&](int64_t part) {
      const Bytes own = part_of(to, part);
      std::fill_n(reinterpret_cast<uint32_t*>(own.data()), own.size() / sizeof bits, bits);
    });
  }

  void evict(const std::vector<Bytes>& buffers) override {
    for (const Bytes buffer : buffers) in_parallel([&](int64_t part) { flush_lines(part_of(buffer, part)); });
  }

  void hand_over(const std::vector<Bytes>& result) override {
    const auto cache_bytes = static_cast<size_t>(target_.cpu.l2_bytes);
    if (!ballast_) {
      ballast_ = allocate(cache_bytes);
      fill({static_cast<std::byte*>(ballast_.get()), cache_bytes}, 0);
    }
    pool_gather(threads());
    in_parallel([&](int64_t part) {
      const auto* ballast = static_cast<const volatile std::byte*>(ballast_.get());
      for (size_t at = 0; at < cache_bytes; at += kLineBytes) [[maybe_unused]]
        const std::byte read = ballast[at];
      for (const Bytes buffer : result) {
        const Bytes own = part_of(buffer, part);
        volatile std::byte* data = own.data();
        for (size_t at = 0; at < own.size(); at += kLineBytes) data[at] = data[at];
      }
    });
  }

  std::function<double()> record_timed(const std::function<void()>& work) override {
    return [this, work] {
      pool_gather(threads());  // Inside a model the threads are awake.
      const Stopwatch watch;
      work();
      return watch.milliseconds();
    };
  }

  DeviceLimits measure_limits(double seconds, bool bandwidths) override {
    return measure_cpu_limits(*this, target_, seconds, bandwidths);
  }

 private:
  std::shared_ptr<void> link(const std::string& binary, std::span<device_launch> launches) override {
    return load_cpu_code(binary, launches);
  }

  pool* threads() const { return static_cast<pool*>(driver().queue); }
  void in_parallel(const std::function<void(int64_t)>& job) const { run_on_pool(*this, threads_, job); }

  /// One thread's share of a buffer, in whole floats.
  Bytes part_of(Bytes whole, int64_t part) const {
    const auto start = [&](int64_t number) {
      return whole.size() / sizeof(float) * number / threads_ * sizeof(float);
    };
    return whole.subspan(start(part), start(part + 1) - start(part));
  }

  Target target_;
  int threads_;
  DeviceMemory ballast_;  ///< Reading it fills a core's own caches.
};

}  // namespace

std::unique_ptr<Device> open_cpu_device(const Target& target) {
  require_extensions(target.cpu.extensions);
  return std::make_unique<CpuDevice>(target);
}

}  // namespace runnel
