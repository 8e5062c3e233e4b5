#include "engine/runtime/cpu_device.h"

#include <dlfcn.h>
#include <fmt/format.h>
#include <sys/mman.h>

#if defined(__x86_64__)
#include <cpuid.h>
#endif

#include <algorithm>
#include <bit>
#include <cstdlib>

#include "engine/runtime/pool.h"
#include "engine/support/error.h"
#include "engine/support/files.h"
#include "engine/support/stopwatch.h"
#include "engine/support/usable_cores.h"

namespace runnel {
namespace {

constexpr size_t kLineBytes = 64;
constexpr int64_t kFloatsInLine = kLineBytes / sizeof(float);
constexpr size_t kHugePageBytes = size_t{2} << 20;

void flush_lines(const float* begin, const float* end) {
#if defined(__x86_64__)
  static const bool has_fast_flush = [] {
    unsigned a = 0, b = 0, c = 0, d = 0;
    return __get_cpuid_count(7, 0, &a, &b, &c, &d) != 0 && (b & bit_CLFLUSHOPT) != 0;
  }();
  for (const float* line = begin; line < end; line += kFloatsInLine) {
    if (has_fast_flush) {
      asm volatile("clflushopt %0" : : "m"(*line));
    } else {
      __builtin_ia32_clflush(line);
    }
  }
  __builtin_ia32_mfence();
#else
  for (const float* line = begin; line < end; line += kFloatsInLine) {
    asm volatile("dc civac, %0" : : "r"(line));
  }
  asm volatile("dsb sy" ::: "memory");
#endif
}

class CpuDevice final : public Device {
 public:
  CpuDevice(const CpuFacts& facts, int threads)
      : pool_(pool_create(threads), pool_destroy),
        scratch_(static_cast<size_t>(threads)),
        own_cache_floats_(facts.l2_bytes / int64_t{sizeof(float)}) {
    if (!pool_) throw SystemError(fmt::format("cannot start {} threads", threads));
  }

  bool shares_host_memory() const override { return true; }

  // Huge pages spare TLB misses, and map a tile to cache sets the same way in a trial and in the model.
  DeviceMemory allocate(int64_t elements) override {
    const size_t wanted = static_cast<size_t>(std::max<int64_t>(elements, 1)) * sizeof(float);
    const size_t alignment = wanted >= kHugePageBytes / 8 ? kHugePageBytes : kLineBytes;
    const size_t bytes = (wanted + alignment - 1) / alignment * alignment;
    void* memory = std::aligned_alloc(alignment, bytes);
    if (memory == nullptr) throw SystemError(fmt::format("out of memory: cannot allocate {} bytes", bytes));
    if (alignment == kHugePageBytes) madvise(memory, bytes, MADV_HUGEPAGE);
    return {static_cast<float*>(memory), std::free};
  }

  void upload(float* to, std::span<const float> from) override { std::ranges::copy(from, to); }
  void download(std::span<float> to, const float* from) override { std::copy_n(from, to.size(), to.begin()); }

  void fill(float* to, int64_t elements, uint32_t bits) override {
    in_slices(elements, [&](int64_t begin, int64_t end) {
      std::fill(to + begin, to + end, std::bit_cast<float>(bits));
    });
  }

  void copy(float* to, std::span<const float> from) override { upload(to, from); }

  void evict(const std::vector<std::span<const float>>& buffers) override {
    for (const std::span<const float> buffer : buffers) {
      in_slices(std::ssize(buffer),
                [&](int64_t begin, int64_t end) { flush_lines(buffer.data() + begin, buffer.data() + end); });
    }
  }

  void hand_over(const std::vector<std::span<float>>& result) override {
    if (!ballast_) {
      ballast_ = allocate(own_cache_floats_);
      fill(ballast_.get(), own_cache_floats_, 0);
    }
    const int64_t slices = std::ssize(scratch_);
    pool_gather(pool_.get());
    in_parallel(slices, [&](int64_t slice, int) {
      const volatile float* ballast = ballast_.get();
      for (int64_t at = 0; at < own_cache_floats_; at += kFloatsInLine) static_cast<void>(ballast[at]);
      for (const std::span<float> buffer : result) {
        volatile float* data = buffer.data();
        const int64_t size = std::ssize(buffer);
        for (int64_t at = size * slice / slices; at < size * (slice + 1) / slices; at += kFloatsInLine) {
          const float value = data[at];
          data[at] = value;
        }
      }
    });
  }

  std::unique_ptr<Kernel> load(const KernelImage& image) override;

  std::function<void()> record(const std::function<void()>& work) override { return work; }

  std::function<double()> record_timed(const std::function<void()>& work) override {
    return [this, work] {
      pool_gather(pool_.get());  // Inside a model the threads are awake.
      const Stopwatch watch;
      work();
      return watch.milliseconds();
    };
  }

  using Function = void(float* const* parameters, int64_t task, float* scratch);

  void launch(Function* function, int64_t tasks, float* const* parameters) {
    in_parallel(tasks, [&](int64_t task, int thread) { function(parameters, task, scratch_[thread].get()); });
  }

 private:
  template <class Job>
  void in_parallel(int64_t tasks, const Job& job) {
    const auto call = [](const void* context, int64_t task, int thread) {
      (*static_cast<const Job*>(context))(task, thread);
    };
    pool_run(pool_.get(), tasks, call, &job);
  }

  template <class Work>
  void in_slices(int64_t elements, Work work) {
    const int64_t slices = std::ssize(scratch_);
    in_parallel(slices, [&](int64_t slice, int) {
      work(elements * slice / slices, elements * (slice + 1) / slices);
    });
  }

  std::unique_ptr<pool, void (*)(pool*)> pool_;
  std::vector<DeviceMemory> scratch_;
  int64_t scratch_elements_ = 0;
  int64_t own_cache_floats_;
  DeviceMemory ballast_;  ///< Reading it fills a core's own caches.
};

class CpuKernel final : public Kernel {
 public:
  CpuKernel(CpuDevice& device, const KernelImage& image)
      : device_(device),
        file_(image.binary),
        library_(dlopen(file_.path().c_str(), RTLD_NOW | RTLD_LOCAL), dlclose) {
    if (!library_) throw SystemError(fmt::format("cannot load a kernel: {}", dlerror()));
    prepare_ = resolve(image.prepare);
    run_ = resolve(image.run);
  }

  void prepare(std::span<float* const> parameters) override { start(prepare_, parameters); }
  void run(std::span<float* const> parameters) override { start(run_, parameters); }

 private:
  using Calls = std::vector<std::pair<CpuDevice::Function*, int64_t>>;

  Calls resolve(const std::vector<Launch>& launches) {
    Calls calls;
    for (const Launch& launch : launches) {
      void* function = dlsym(library_.get(), launch.symbol.c_str());
      if (function == nullptr) {
        throw SystemError(fmt::format("a kernel lacks the function '{}'", launch.symbol));
      }
      calls.emplace_back(reinterpret_cast<CpuDevice::Function*>(function), launch.tasks);
    }
    return calls;
  }

  void start(const Calls& calls, std::span<float* const> parameters) {
    for (const auto& [function, tasks] : calls) device_.launch(function, tasks, parameters.data());
  }

  CpuDevice& device_;
  MemoryFile file_;  ///< Stays open: the loader knows libraries by path, and this keeps the path unique.
  std::unique_ptr<void, int (*)(void*)> library_;
  Calls prepare_;
  Calls run_;
};

std::unique_ptr<Kernel> CpuDevice::load(const KernelImage& image) {
  if (image.scratch_elements > scratch_elements_) {
    for (DeviceMemory& scratch : scratch_) scratch = allocate(image.scratch_elements);
    scratch_elements_ = image.scratch_elements;
  }
  return std::make_unique<CpuKernel>(*this, image);
}

}  // namespace

std::unique_ptr<Device> open_cpu_device(const CpuFacts& facts) {
  // A kernel's tasks suit any number of threads, and those that cannot run at once only get in the way.
  return std::make_unique<CpuDevice>(facts, std::min(facts.threads, usable_threads()));
}

}  // namespace runnel
