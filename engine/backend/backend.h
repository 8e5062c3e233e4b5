#pragma once

#include <stdexcept>

#include "engine/cost/cost_model.h"
#include "engine/features/device_model.h"
#include "engine/loops/passes/passes.h"
#include "engine/loops/places.h"
#include "engine/runtime/kernel_image.h"

namespace runnel {

/// The compiler rejected a kernel. While tuning, that costs one trial.
class CompileError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

struct Binary {
  std::string bytes;
  GpuResources resources{};
};

/// The kernels of an exported library.
struct LibraryCode {
  std::string file;
  std::string source;
  /// What the device loads, and a form for later devices. Without them, `source` is linked into the library.
  std::string binary{}, portable{};
  std::string compiler = "cc", archiver = "ar";
  std::string needs{};          ///< Such as "avx512 with amx".
  std::string runs_here = "1";  ///< In C: whether the machine has the instructions that the code needs.
};

/// Everything that the compiler does in its own way for one kind of device. The functions that take nests
/// take them after `passes`. Several threads may call them at once.
struct Backend {
  /// Adds its sketches for a computation, if it has any, to those of the rules before it.
  using SketchRule = void(const Computation&, const Target&, std::vector<Sketch>&);
  /// One way to show the code to a person.
  struct Listing {
    const char* title;
    Code (*code)(const LoopNest&, const Target&);
  };

  std::vector<SketchRule*> rules;
  DeviceModel model;
  Pretraining networks;  ///< The shipped ones that correct its prior.
  std::vector<Pass> passes;
  std::vector<Listing> listings;  ///< From the kernel's source to the code that is nearest to the machine.

  /// Empty if this build and this machine can compile for the target.
  std::string (*why_cannot_compile)(const Target&);
  // Compiling has two steps, so that the second can run in another process. That one throws `CompileError`,
  // or `SystemError` for a fault that is not this kernel's.
  std::string (*compiler_input)(std::span<const LoopNest>, const Target&);
  Binary (*run_compiler)(const std::string& input, const Target&);
  LibraryCode (*library_code)(std::span<const LoopNest>, const Target&);
  /// Finds each instruction of a run in the last listing: its line, by its distance from the run's first
  /// function. Throws `CompileError` if that lists other code. Null if the device cannot be sampled.
  std::map<int64_t, int> (*locate_instructions)(const KernelImage&, const Code&, const Target&) = nullptr;
};

// Each is in the backend.cpp of its folder.
Backend cpu_backend();
Backend cuda_backend();

const Backend& backend_of(const Target& target);

/// The sketches for a canonical computation, from its structure alone. The first is the default.
std::vector<Sketch> generate_sketches(const Computation& computation, const Target& target);

/// Throws `InputError` that says why, if this build cannot compile for `target`.
void check_compilable(const Target& target);

// These take a specialised nest, and run the back end's passes on it.

std::string compiler_input(const LoopNest& nest, const Target& target);

/// One of the back end's listings.
Code code_of(const LoopNest& nest, const Target& target, size_t listing);
inline std::string source_of(const LoopNest& nest, const Target& target, size_t listing = 0) {
  return code_of(nest, target, listing).text;
}

KernelImage image_of(const LoopNest& nest, Binary binary);

}  // namespace runnel
