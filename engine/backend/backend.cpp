#include "engine/backend/backend.h"

#include "engine/backend/layout.h"
#include "engine/support/error.h"

namespace runnel {

const Backend& backend_of(const Target& target) {
  static const std::map<DeviceKind, Backend> backends{{DeviceKind::Cpu, cpu_backend()},
                                                      {DeviceKind::Cuda, cuda_backend()}};
  return backends.at(target.kind);
}

std::vector<Sketch> generate_sketches(const Computation& computation, const Target& target) {
  std::vector<Sketch> sketches;
  for (Backend::SketchRule* rule : backend_of(target).rules) rule(computation, target, sketches);
  return sketches;
}

void check_compilable(const Target& target) {
  const std::string reason = backend_of(target).why_cannot_compile(target);
  if (!reason.empty()) throw InputError("cannot compile for " + target.description() + ": " + reason);
}

std::string compiler_input(const LoopNest& nest, const Target& target) {
  const Backend& backend = backend_of(target);
  return backend.compiler_input(std::array{run_passes(nest, backend.passes)}, target);
}

Code code_of(const LoopNest& nest, const Target& target, size_t listing) {
  const Backend& backend = backend_of(target);
  return backend.listings.at(listing).code(run_passes(nest, backend.passes), target);
}

KernelImage image_of(const LoopNest& nest, Binary binary) {
  KernelImage image = describe_kernel(nest);
  image.binary = std::move(binary.bytes);
  image.resources = binary.resources;
  return image;
}

}  // namespace runnel
