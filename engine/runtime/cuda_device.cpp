#include <array>
#include <bit>

#include "engine/runtime/cuda_driver.h"
#include "engine/runtime/device.h"

namespace runnel {
namespace {

class CudaDevice final : public Device {
 public:
  explicit CudaDevice(const GpuFacts& facts)
      : Device(device_open_cuda, {0, facts.ordinal}), cache_bytes_(static_cast<size_t>(facts.l2_bytes)) {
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

  // A GPU cannot drop single lines, so the whole L2 cache is overwritten.
  void evict(const std::vector<Bytes>& /*buffers*/) override {
    if (!ballast_) ballast_ = allocate(cache_bytes_);
    fill({static_cast<std::byte*>(ballast_.get()), cache_bytes_}, 0);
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
  size_t cache_bytes_;
  std::array<CUevent, 2> events_{};
  DeviceMemory ballast_;
};

}  // namespace

std::unique_ptr<Device> open_cuda_device(const Target& target) {
  return std::make_unique<CudaDevice>(target.gpu);
}

}  // namespace runnel
