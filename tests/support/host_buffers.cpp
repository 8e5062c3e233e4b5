#include "tests/support/host_buffers.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "engine/support/error.h"

namespace runnel::testing {

constexpr ptrdiff_t kGuard = 256;

HostBuffers::HostBuffers(const std::vector<std::vector<float>>& arguments, int64_t output_elements,
                         const KernelImage& image) {
  for (const std::vector<float>& values : arguments) {
    image.binary.empty() ? add(values.size()) : add_at_end_of_page(values.size());
    std::ranges::copy(values, static_cast<float*>(parameters_.back()));
  }
  output_position_ = storage_.size();
  add(static_cast<size_t>(output_elements));
  for (const KernelImage::Extra& extra : image.extras) add(static_cast<size_t>(extra.bytes) / sizeof(float));
  for (const int64_t size : image.sizes) parameters_.push_back(std::bit_cast<void*>(size));
}

void HostBuffers::add(size_t elements) {
  const std::span all(storage_.emplace_back(elements + 2 * kGuard, NAN));
  guards_.insert(guards_.end(), {all.first(kGuard), all.last(kGuard)});
  parameters_.push_back(all.data() + kGuard);
}

void HostBuffers::add_at_end_of_page(size_t elements) {
  const auto page = static_cast<size_t>(getpagesize());
  const size_t usable = ((elements + kGuard) * sizeof(float) / page + 1) * page;
  void* start = mmap(nullptr, usable + page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED || mprotect(start, usable, PROT_READ | PROT_WRITE) != 0)
    throw_errno("cannot map a buffer");
  pages_.emplace_back(start, [bytes = usable + page](void* owned) { munmap(owned, bytes); });
  const std::span all(static_cast<float*>(start), usable / sizeof(float));
  std::ranges::fill(all, NAN);
  guards_.push_back(all.first(all.size() - elements));
  parameters_.push_back(all.last(elements).data());
}

std::vector<float> HostBuffers::output() const {
  const auto is_nan = [](float value) { return std::isnan(value); };
  for (const std::span<float> guard : guards_)
    ensure(std::ranges::all_of(guard, is_nan), "the kernel wrote outside a buffer");
  return {storage_[output_position_].begin() + kGuard, storage_[output_position_].end() - kGuard};
}

std::vector<float> output_of(Device& device, const KernelImage& image,
                             const std::vector<std::vector<float>>& arguments, int64_t output_elements) {
  const HostBuffers buffers(arguments, output_elements, image);
  const std::unique_ptr<Kernel> kernel = device.load(image);
  kernel->prepare(buffers.parameters());
  kernel->run(buffers.parameters());
  return buffers.output();
}

}  // namespace runnel::testing
