#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "engine/formula/size.h"
#include "engine/runtime/c/device.h"

namespace runnel {

/// One generated function, and how many times to start it.
struct Launch {
  std::string symbol;
  Size items = 1;   ///< Work items of a CPU, or GPU blocks.
  int threads = 1;  ///< In a GPU block.
  int64_t dynamic_shared_bytes = 0;
};

/// What the CUDA compiler reports: the largest figure among a kernel's functions.
struct GpuResources {
  int64_t registers = 0;
  int64_t spill_bytes = 0;
  int64_t static_shared_bytes = 0;
};

/// A compiled kernel, as plain data that can travel to a worker.
///
/// Its parameters are the computation's arguments, its output, the `extras`, and then the `sizes` as 64-bit
/// integers. A CPU function is a `device_function`, and a CUDA one takes them one by one.
struct KernelImage {
  /// A buffer that only this kernel uses.
  struct Extra {
    Size bytes;
    bool packed;  ///< Written by `prepare` and kept. Otherwise it is workspace, dead between runs.
  };

  std::string binary;  ///< What `load_cpu_code` takes, or a cubin.
  std::vector<Launch> prepare;
  std::vector<Launch> compute;
  std::vector<Extra> extras;
  int64_t scratch_bytes = 0;  ///< For each CPU thread.
  GpuResources resources;
  std::vector<Size> sizes{};

  /// Those that prepare, and then the others, as the runtime takes them. They point into this object.
  std::vector<device_launch> launches() const {
    std::vector<device_launch> all;
    for (const std::vector<Launch>* list : {&prepare, &compute}) {
      for (const Launch& launch : *list) {
        all.push_back({launch.symbol.c_str(), nullptr, launch.items.largest(), launch.threads,
                       static_cast<int>(launch.dynamic_shared_bytes), nullptr});
      }
    }
    return all;
  }

  /// With numbers in place of all formulas, as a worker needs it.
  KernelImage at(const SizeValues& values) const {
    KernelImage image = *this;
    for (Launch& launch : image.compute) launch.items = at_sizes(launch.items, values);
    for (Extra& extra : image.extras) extra.bytes = at_sizes(extra.bytes, values);
    for (Size& size : image.sizes) size = at_sizes(size, values);
    return image;
  }
};

}  // namespace runnel
