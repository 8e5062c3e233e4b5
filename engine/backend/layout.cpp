#include "engine/backend/layout.h"

#include <algorithm>
#include <utility>

#include "engine/target/target.h"

namespace runnel {
namespace {

Launch launch_of(const std::string& symbol, const LoopNest& nest, const Region& region) {
  const int64_t shared_bytes = shared_layout(nest, region).elements * int64_t{sizeof(float)};
  const Formula items = extent_of(region.body, LoopKind::Parallel) * extent_of(region.body, LoopKind::Block);
  return {symbol, Size(items), static_cast<int>(extent_of(region.body, LoopKind::Thread).integer()),
          shared_bytes > kMaxStaticSharedBytes ? shared_bytes : 0};
}

}  // namespace

std::string prepare_symbol(const Region& region) { return "prepare_" + region.name; }
std::string compute_symbol(const Region& region) { return "compute_" + region.name; }

std::vector<Buffer> parameters_of(const LoopNest& nest) {
  std::vector<Buffer> parameters = nest.buffers;
  std::erase_if(parameters, [](const Buffer& buffer) { return !is_global(buffer.scope); });
  return parameters;
}

ScratchLayout scratch_layout(const LoopNest& nest) {
  constexpr int64_t kFloatsInLine = 16;
  ScratchLayout layout;
  for (const Buffer& buffer : nest.buffers) {
    if (buffer.scope != Scope::Local) continue;
    layout.offsets[buffer.name] = layout.elements;
    layout.elements += ceil_div(buffer.floats(), kFloatsInLine).integer() * kFloatsInLine;
  }
  return layout;
}

ScratchLayout shared_layout(const LoopNest& nest, const Region& region) {
  ScratchLayout layout;
  int64_t next = 0;
  for (const bool is_aligned : {true, false}) {
    for (const std::string& name : buffers_used(region.body)) {
      const Buffer& buffer = nest.buffer(name);
      if (buffer.scope != Scope::Shared || buffer.is_aligned() != is_aligned) continue;
      const int64_t elements = buffer.aligned_size().integer() * buffer.copies.integer();
      layout.offsets[name] = buffer.overlays ? 0 : std::exchange(next, next + elements);
      layout.elements = std::max(layout.elements, layout.offsets[name] + elements);
    }
  }
  return layout;
}

KernelImage describe_kernel(const LoopNest& nest) {
  KernelImage image;
  for (const auto& [name, range] : nest.sizes) image.sizes.emplace_back(Formula::size(name, range));
  for (const Region& region : nest.prepare) {
    image.prepare.push_back(launch_of(prepare_symbol(region), nest, region));
  }
  for (const Region& region : nest.compute)
    image.compute.push_back(launch_of(compute_symbol(region), nest, region));
  for (const Buffer& buffer : parameters_of(nest)) {
    if (buffer.scope == Scope::Workspace || buffer.scope == Scope::Packed) {
      image.extras.push_back({Size(buffer.floats()) * sizeof(float), buffer.scope == Scope::Packed});
    }
  }
  image.scratch_bytes = scratch_layout(nest).elements * int64_t{sizeof(float)};
  return image;
}

}  // namespace runnel
