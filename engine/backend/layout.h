#pragma once

#include "engine/loops/nest.h"
#include "engine/runtime/kernel_image.h"

/// The calling convention that both code generators follow.
namespace runnel {

std::string prepare_symbol(const Region& region);
std::string compute_symbol(const Region& region);

/// The buffers that the caller passes, in order.
std::vector<Buffer> parameters_of(const LoopNest& nest);

/// Where each local buffer starts in a CPU thread's scratch memory.
struct ScratchLayout {
  std::map<std::string, int64_t> offsets;
  int64_t elements = 0;
};
ScratchLayout scratch_layout(const LoopNest& nest);

/// Where each shared buffer of a region starts in a GPU block's shared memory.
ScratchLayout shared_layout(const LoopNest& nest, const Region& region);

/// The image of a concrete nest, all but its binary.
KernelImage describe_kernel(const LoopNest& nest);

}  // namespace runnel
