#include "engine/runtime/cuda_device.h"

#include <fmt/format.h>

#include <array>
#include <bit>

#include "engine/runtime/cuda_driver.h"
#include "engine/support/error.h"

namespace runnel {
namespace {

CUdeviceptr address_of(const float* pointer) { return std::bit_cast<CUdeviceptr>(pointer); }

class CudaKernel final : public Kernel {
 public:
  CudaKernel(const CudaDriver& cuda, CUstream stream, const KernelImage& image)
      : cuda_(cuda), stream_(stream), module_(nullptr, cuda.cuModuleUnload) {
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

  /// The registers that a function really uses may allow fewer threads than the schedule's estimate did.
  void check_limits(CUfunction function, const Launch& launch) {
    int most_threads = 0;
    cuda_.check(cuda_.cuFuncGetAttribute(&most_threads, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, function),
                "query a kernel");
    if (launch.threads > most_threads) {
      throw SystemError(fmt::format("the kernel needs {} threads in a block, and the GPU allows it {}",
                                    launch.threads, most_threads));
    }
    if (launch.tasks > std::numeric_limits<int32_t>::max()) {
      throw SystemError(fmt::format("a grid of {} blocks is too large", launch.tasks));
    }
    if (launch.dynamic_shared_bytes == 0) return;
    cuda_.check(cuda_.cuFuncSetAttribute(function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                                         static_cast<int>(launch.dynamic_shared_bytes)),
                "reserve shared memory");
  }

  Calls resolve(const std::vector<Launch>& launches) {
    Calls calls;
    for (const Launch& launch : launches) {
      CUfunction function = nullptr;
      cuda_.check(cuda_.cuModuleGetFunction(&function, module_.get(), launch.symbol.c_str()),
                  "find a kernel");
      check_limits(function, launch);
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
      cuda_.check(cuda_.cuLaunchKernel(function, blocks, 1, 1, threads, 1, 1,
                                       static_cast<unsigned>(launch.dynamic_shared_bytes), stream_,
                                       arguments.data(), nullptr),
                  "launch a kernel");
    }
  }

  const CudaDriver& cuda_;
  CUstream stream_;
  std::unique_ptr<CUmod_st, CUresult (*)(CUmodule)> module_;
  Calls prepare_;
  Calls run_;
};

/// Kernels go to a stream of their own, since the default one cannot be captured. It is a blocking
/// stream, so it stays in order with the copies and fills, which use the default one.
class CudaDevice final : public Device {
 public:
  explicit CudaDevice(int ordinal) : cuda_(CudaDriver::get()), device_(cuda_.device(ordinal)) {
    CUcontext context = nullptr;
    cuda_.check(cuda_.cuDevicePrimaryCtxRetain(&context, device_), "open the GPU");
    cuda_.check(cuda_.cuCtxSetCurrent(context), "open the GPU");
    cuda_.check(cuda_.cuStreamCreate(&stream_, CU_STREAM_DEFAULT), "create a stream");
    for (CUevent& event : events_) {
      cuda_.check(cuda_.cuEventCreate(&event, CU_EVENT_DEFAULT), "create a timer");
    }
  }

  ~CudaDevice() override {
    flush_buffer_.reset();
    for (CUevent event : events_) cuda_.cuEventDestroy(event);
    cuda_.cuStreamDestroy(stream_);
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

  void copy(float* to, std::span<const float> from) override {
    cuda_.check(cuda_.cuMemcpyDtoD(address_of(to), address_of(from.data()), from.size_bytes()),
                "copy GPU memory");
  }

  // A GPU cannot drop single lines, so the whole L2 cache is overwritten.
  void evict(const std::vector<std::span<const float>>& /*buffers*/) override {
    const int64_t elements =
        cuda_.attribute(device_, CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE) / int64_t{sizeof(float)};
    if (!flush_buffer_) flush_buffer_ = allocate(elements);
    fill(flush_buffer_.get(), elements, 0);
  }

  std::unique_ptr<Kernel> load(const KernelImage& image) override {
    return std::make_unique<CudaKernel>(cuda_, stream_, image);
  }

  std::function<void()> record(const std::function<void()>& work) override {
    cuda_.check(cuda_.cuStreamBeginCapture(stream_, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL), "record kernels");
    std::exception_ptr failure;
    try {
      work();
    } catch (...) {
      failure = std::current_exception();  // The stream must leave its capture either way.
    }
    CUgraph graph = nullptr;
    const CUresult ended = cuda_.cuStreamEndCapture(stream_, &graph);
    const std::unique_ptr<CUgraph_st, CUresult (*)(CUgraph)> owner(graph, cuda_.cuGraphDestroy);
    if (failure) std::rethrow_exception(failure);
    cuda_.check(ended, "record kernels");
    CUgraphExec made = nullptr;
    cuda_.check(cuda_.cuGraphInstantiate(&made, graph, 0), "build a graph");
    return [this, ready = std::shared_ptr<CUgraphExec_st>(made, cuda_.cuGraphExecDestroy)] {
      cuda_.check(cuda_.cuGraphLaunch(ready.get(), stream_), "launch a graph");
    };
  }

  // Launching a graph takes as long as a small kernel does, so the two events are nodes of the graph itself.
  std::function<double()> record_timed(const std::function<void()>& work) override {
    const auto mark = [&](CUevent event) {
      cuda_.check(cuda_.cuEventRecordWithFlags(event, stream_, CU_EVENT_RECORD_EXTERNAL), "record a timer");
    };
    const std::function<void()> launch = record([&] {
      mark(events_[0]);
      work();
      mark(events_[1]);
    });
    return [this, launch] {
      launch();
      cuda_.check(cuda_.cuStreamSynchronize(stream_), "run a kernel");
      float milliseconds = 0;
      cuda_.check(cuda_.cuEventElapsedTime(&milliseconds, events_[0], events_[1]), "read a timer");
      return double{milliseconds};
    };
  }

 private:
  const CudaDriver& cuda_;
  CUdevice device_;
  CUstream stream_ = nullptr;
  std::array<CUevent, 2> events_{};
  DeviceMemory flush_buffer_;
};

}  // namespace

std::unique_ptr<Device> open_cuda_device(int ordinal) { return std::make_unique<CudaDevice>(ordinal); }

}  // namespace runnel
