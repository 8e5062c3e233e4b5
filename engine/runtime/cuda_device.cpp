#include <array>
#include <bit>

#include "engine/runtime/cuda_driver.h"
#include "engine/runtime/device.h"

namespace runnel {
namespace {

/// Each thread reads 16 bytes, and writes nothing. The driver compiles it, so a worker needs no NVRTC.
constexpr const char* kReadAllPtx = R"(// read_all
.version 7.0
.target sm_52
.address_size 64
.visible .entry read_all(.param .u64 memory) {
  .reg .u32 block, threads, thread, word<4>;
  .reg .u64 address;
  ld.param.u64 address, [memory];
  mov.u32 block, %ctaid.x;
  mov.u32 threads, %ntid.x;
  mov.u32 thread, %tid.x;
  mad.lo.u32 thread, block, threads, thread;
  mad.wide.u32 address, thread, 16, address;
  ld.volatile.global.v4.u32 {word0, word1, word2, word3}, [address];
  ret;
})";
constexpr int kReadingThreads = 256;
constexpr int64_t kBytesOfReadingBlock = int64_t{16} * kReadingThreads;

class CudaDevice final : public Device {
 public:
  explicit CudaDevice(const GpuFacts& facts)
      : Device(device_open_cuda, {0, facts.ordinal}), cache_bytes_(facts.l2_bytes) {
    for (CUevent& event : events_)
      cuda_.check(cuda_.cuEventCreate(&event, CU_EVENT_DEFAULT), "create a timer");
  }

  ~CudaDevice() override {
    for (CUevent event : events_) cuda_.cuEventDestroy(event);
  }

  void fill(Bytes to, uint32_t bits) override {
    cuda_.check(cuda_.cuMemsetD32Async(std::bit_cast<CUdeviceptr>(to.data()), bits, to.size() / sizeof bits,
                                       stream()),
                "fill GPU memory");
  }

  // A GPU cannot drop single lines, so other data takes the place of all in L2. It is read, since written
  // lines would go back to memory during the next kernel. L2 does not always drop its oldest line, so twice
  // its size is.
  void evict(const std::vector<Bytes>& /*buffers*/) override {
    if (!read_all_) {
      const int64_t blocks = 2 * cache_bytes_ / kBytesOfReadingBlock + 1;
      ballast_ = allocate(static_cast<size_t>(blocks * kBytesOfReadingBlock));
      read_all_ = load({kReadAllPtx, {}, {{"read_all", blocks, kReadingThreads}}, {}, 0, {}});
    }
    read_all_->run(std::array{ballast_.get()});
  }

  // Launching a graph takes as long as a small kernel does, so the two events are nodes of the graph itself.
  std::function<double()> record_timed(const std::function<void()>& work) override {
    const auto mark = [&](CUevent event) {
      cuda_.check(cuda_.cuEventRecordWithFlags(event, stream(), CU_EVENT_RECORD_EXTERNAL), "record a timer");
    };
    std::function<void()> timed = [&] {
      mark(events_[0]);
      work();
      mark(events_[1]);
    };
    const auto call = [](void* context) { return as_status(*static_cast<decltype(&timed)>(context)); };
    void* made = nullptr;
    check_status(driver().record(&driver(), call, &timed, &made));
    return [this,
            graph = std::shared_ptr<void>(made, [this](void* owned) { driver().forget(&driver(), owned); })] {
      check_status(driver().replay(&driver(), graph.get()));
      cuda_.check(cuda_.cuStreamSynchronize(stream()), "run a kernel");
      float milliseconds = 0;
      cuda_.check(cuda_.cuEventElapsedTime(&milliseconds, events_[0], events_[1]), "read a timer");
      return double{milliseconds};
    };
  }

 private:
  CUstream stream() const { return static_cast<CUstream>(driver().queue); }

  const CudaDriver& cuda_ = CudaDriver::get();
  int64_t cache_bytes_;
  std::array<CUevent, 2> events_{};
  DeviceMemory ballast_;
  std::unique_ptr<Kernel> read_all_;
};

}  // namespace

std::unique_ptr<Device> open_cuda_device(const Target& target) {
  return std::make_unique<CudaDevice>(target.gpu);
}

}  // namespace runnel
