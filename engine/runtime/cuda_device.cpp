#include "engine/runtime/cuda_device.h"

#include <array>
#include <bit>

#include "engine/runtime/cuda_driver.h"

namespace runnel {
namespace {

CUdeviceptr address_of(const float* pointer) { return std::bit_cast<CUdeviceptr>(pointer); }

CUdevice first_gpu(const CudaDriver& cuda) {
  CUdevice device = 0;
  cuda.check(cuda.cuDeviceGet(&device, 0), "open the GPU");
  return device;
}

int attribute(const CudaDriver& cuda, CUdevice device, CUdevice_attribute which) {
  int value = 0;
  cuda.check(cuda.cuDeviceGetAttribute(&value, which, device), "query the GPU");
  return value;
}

class CudaKernel final : public Kernel {
 public:
  CudaKernel(const CudaDriver& cuda, const KernelImage& image)
      : cuda_(cuda), module_(nullptr, cuda.cuModuleUnload) {
    CUmodule module = nullptr;
    cuda_.check(cuda_.cuModuleLoadData(&module, image.binary.data()), "load a kernel");
    module_.reset(module);
    prepare_ = resolve(image.prepare);
    run_ = resolve(image.run);
  }

  void prepare(std::span<float* const> parameters) override { start(prepare_, parameters); }
  void run(std::span<float* const> parameters) override { start(run_, parameters); }

 private:
  using Calls = std::vector<std::pair<CUfunction, Launch>>;

  Calls resolve(const std::vector<Launch>& launches) {
    Calls calls;
    for (const Launch& launch : launches) {
      CUfunction function = nullptr;
      cuda_.check(cuda_.cuModuleGetFunction(&function, module_.get(), launch.symbol.c_str()),
                  "find a kernel");
      calls.emplace_back(function, launch);
    }
    return calls;
  }

  void start(const Calls& calls, std::span<float* const> parameters) {
    std::vector<float*> values(parameters.begin(), parameters.end());
    std::vector<void*> arguments(values.size());
    for (size_t p = 0; p < values.size(); ++p) arguments[p] = static_cast<void*>(&values[p]);
    for (const auto& [function, launch] : calls) {
      const auto blocks = static_cast<unsigned>(launch.tasks);
      const auto threads = static_cast<unsigned>(launch.threads);
      cuda_.check(
          cuda_.cuLaunchKernel(function, blocks, 1, 1, threads, 1, 1, 0, nullptr, arguments.data(), nullptr),
          "launch a kernel");
    }
  }

  const CudaDriver& cuda_;
  std::unique_ptr<CUmod_st, CUresult (*)(CUmodule)> module_;
  Calls prepare_;
  Calls run_;
};

/// Everything goes to the default stream, which keeps the calls in order.
class CudaDevice final : public Device {
 public:
  CudaDevice() : cuda_(CudaDriver::get()), device_(first_gpu(cuda_)) {
    CUcontext context = nullptr;
    cuda_.check(cuda_.cuDevicePrimaryCtxRetain(&context, device_), "open the GPU");
    cuda_.check(cuda_.cuCtxSetCurrent(context), "open the GPU");
    for (CUevent& event : events_) {
      cuda_.check(cuda_.cuEventCreate(&event, CU_EVENT_DEFAULT), "create a timer");
    }
  }

  ~CudaDevice() override {
    flush_buffer_.reset();
    for (CUevent event : events_) cuda_.cuEventDestroy(event);
    cuda_.cuDevicePrimaryCtxRelease(device_);
  }

  DeviceMemory allocate(int64_t elements) override {
    CUdeviceptr address = 0;
    cuda_.check(
        cuda_.cuMemAlloc(&address, static_cast<size_t>(std::max<int64_t>(elements, 1)) * sizeof(float)),
        "allocate GPU memory");
    return {std::bit_cast<float*>(address),
            [this](const float* memory) { cuda_.cuMemFree(address_of(memory)); }};
  }

  void upload(float* to, std::span<const float> from) override {
    cuda_.check(cuda_.cuMemcpyHtoD(address_of(to), from.data(), from.size_bytes()), "copy to the GPU");
  }

  void download(std::span<float> to, const float* from) override {
    cuda_.check(cuda_.cuMemcpyDtoH(to.data(), address_of(from), to.size_bytes()), "copy from the GPU");
  }

  void fill(float* to, int64_t elements, uint32_t bits) override {
    cuda_.check(cuda_.cuMemsetD32(address_of(to), bits, static_cast<size_t>(elements)), "fill GPU memory");
  }

  // A GPU cannot drop single lines, so the whole L2 cache is overwritten.
  void evict(const float* /*buffer*/, int64_t /*elements*/) override {
    const int64_t elements =
        attribute(cuda_, device_, CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE) / int64_t{sizeof(float)};
    if (!flush_buffer_) flush_buffer_ = allocate(elements);
    fill(flush_buffer_.get(), elements, 0);
  }

  std::unique_ptr<Kernel> load(const KernelImage& image) override {
    return std::make_unique<CudaKernel>(cuda_, image);
  }

  double time_ms(const std::function<void()>& work) override {
    cuda_.check(cuda_.cuEventRecord(events_[0], nullptr), "start a timer");
    work();
    cuda_.check(cuda_.cuEventRecord(events_[1], nullptr), "stop a timer");
    cuda_.check(cuda_.cuEventSynchronize(events_[1]), "run a kernel");
    float milliseconds = 0;
    cuda_.check(cuda_.cuEventElapsedTime(&milliseconds, events_[0], events_[1]), "read a timer");
    return milliseconds;
  }

 private:
  const CudaDriver& cuda_;
  CUdevice device_;
  std::array<CUevent, 2> events_{};
  DeviceMemory flush_buffer_;
};

}  // namespace

Target probe_cuda_gpu() {
  const CudaDriver& cuda = CudaDriver::get();
  const CUdevice device = first_gpu(cuda);
  const auto fact = [&](CUdevice_attribute which) { return attribute(cuda, device, which); };
  std::array<char, 256> name{};
  cuda.check(cuda.cuDeviceGetName(name.data(), name.size() - 1, device), "query the GPU");
  Target target{DeviceKind::Cuda, name.data(), fact(CU_DEVICE_ATTRIBUTE_CLOCK_RATE) * 1e-6};
  GpuFacts& gpu = target.gpu;
  gpu.architecture = 10 * fact(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
                     fact(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
  gpu.multiprocessors = fact(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
  gpu.threads_per_multiprocessor = fact(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR);
  gpu.registers_per_multiprocessor = fact(CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR);
  gpu.shared_bytes_per_multiprocessor = fact(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR);
  gpu.l2_bytes = fact(CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE);
  // The clock is in kHz and the width in bits, and memory moves data on both edges of its clock.
  gpu.bandwidth_gb_s = 2e-6 * fact(CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE) *
                       fact(CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH) / 8;
  return target;
}

std::unique_ptr<Device> open_cuda_device() { return std::make_unique<CudaDevice>(); }

}  // namespace runnel
