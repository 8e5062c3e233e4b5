#include "tests/support/host_buffers.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "engine/support/error.h"

namespace runnel::testing {

constexpr ptrdiff_t kGuard = 256;

HostBuffers::HostBuffers(const std::vector<std::vector<float>>& arguments, int64_t output_elements,
                         const KernelImage& image)
    : output_position_(arguments.size()) {
  for (const std::vector<float>& values : arguments) {
    add(values.size());
    std::ranges::copy(values, static_cast<float*>(parameters_.back()));
  }
  add(static_cast<size_t>(output_elements));
  for (const KernelImage::Extra& extra : image.extras) add(static_cast<size_t>(extra.bytes) / sizeof(float));
  for (const int64_t size : image.sizes) parameters_.push_back(std::bit_cast<void*>(size));
}

void HostBuffers::add(size_t elements) {
  parameters_.push_back(storage_.emplace_back(elements + 2 * kGuard, NAN).data() + kGuard);
}

std::vector<float> HostBuffers::output() const {
  const auto is_nan = [](float value) { return std::isnan(value); };
  for (const std::vector<float>& buffer : storage_) {
    ensure(std::all_of(buffer.begin(), buffer.begin() + kGuard, is_nan) &&
               std::all_of(buffer.end() - kGuard, buffer.end(), is_nan),
           "the kernel wrote outside a buffer");
  }
  return {storage_[output_position_].begin() + kGuard, storage_[output_position_].end() - kGuard};
}

}  // namespace runnel::testing
