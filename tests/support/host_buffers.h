#pragma once

#include <memory>
#include <span>

#include "engine/runtime/device.h"

namespace runnel::testing {

/// A kernel's parameters in host memory. Everything but the arguments starts as NaN, and each buffer
/// lies between zones of NaN, so that a stray read spoils the result and a stray write is seen. The arguments
/// of compiled code end where a page does, as a caller's buffer may, so that even an unused read past them
/// faults.
class HostBuffers {
 public:
  HostBuffers(const std::vector<std::vector<float>>& arguments, int64_t output_elements,
              const KernelImage& image);

  std::span<void* const> parameters() const { return parameters_; }
  /// Throws if a guard zone was written.
  std::vector<float> output() const;

 private:
  void add(size_t elements);
  void add_at_end_of_page(size_t elements);

  std::vector<std::vector<float>> storage_;
  std::vector<std::shared_ptr<void>> pages_;
  std::vector<std::span<float>> guards_;
  std::vector<void*> parameters_;
  size_t output_position_ = 0;
};

/// Prepares and runs a kernel once, in such buffers.
std::vector<float> output_of(Device& device, const KernelImage& image,
                             const std::vector<std::vector<float>>& arguments, int64_t output_elements);

}  // namespace runnel::testing
