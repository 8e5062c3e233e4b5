#include "engine/runtime/device.h"

#include <utility>

#include "engine/support/error.h"

namespace runnel {

namespace {
thread_local std::exception_ptr thrown_into_c;
}  // namespace

model_status as_status(const std::function<void()>& work) {
  try {
    work();
    return MODEL_OK;
  } catch (...) {
    thrown_into_c = std::current_exception();
    return MODEL_DEVICE_FAILED;
  }
}

void check_status(model_status status) {
  if (thrown_into_c) std::rethrow_exception(std::exchange(thrown_into_c, nullptr));
  if (status == MODEL_BAD_ARGUMENT || status == MODEL_OUT_OF_RANGE) throw InputError(device_last_error());
  if (status != MODEL_OK) throw SystemError(device_last_error());
}

Kernel::Kernel(device_driver& driver, KernelImage image)
    : driver_(driver), image_(std::move(image)), launches_(image_.launches()) {
  code_ = {image_.binary.data(),
           nullptr,
           static_cast<size_t>(image_.scratch_bytes),
           launches_.data(),
           static_cast<int>(launches_.size()),
           nullptr};
}

Kernel::~Kernel() {
  if (code_.module != nullptr) driver_.unload(&driver_, &code_);
}

void Kernel::start(std::span<const device_launch> launches, std::span<void* const> parameters) {
  for (const device_launch& launch : launches) {
    if (launch.items > 0)
      check_status(driver_.launch(&driver_, &launch, parameters.data(), static_cast<int>(parameters.size())));
  }
}

Device::Device(device_opener* open, model_options options) {
  device_driver* opened = nullptr;
  const model_status status = open(options, &opened);
  driver_.reset(opened);
  check_status(status);
  if (driver_->enter != nullptr) check_status(driver_->enter(opened));
}

Device::~Device() {
  if (driver_->leave != nullptr) driver_->leave(&driver());
}

DeviceMemory Device::allocate(size_t bytes) {
  void* memory = nullptr;
  check_status(driver_->allocate(&driver(), &memory, bytes));
  return {memory, [this](void* owned) { driver_->release(&driver(), owned); }};
}

std::unique_ptr<Kernel> Device::load(const KernelImage& image) {
  std::unique_ptr<Kernel> kernel(new Kernel(driver(), image));
  kernel->linked_ = link(image.binary, kernel->launches_);
  check_status(driver_->load(&driver(), &kernel->code_));
  return kernel;
}

std::unique_ptr<Device> open_device(const Target& target) {
  return target.kind == DeviceKind::Cuda ? open_cuda_device(target) : open_cpu_device(target);
}

}  // namespace runnel
