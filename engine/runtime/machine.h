#pragma once

#include "engine/target/target.h"

namespace runnel {

/// The devices of one computer: this one, or a worker's.
struct Machine {
  std::vector<Target> cpus;  ///< Its CPU with the default threads, for each instruction set, widest first.
  std::vector<Target> gpus{};
  std::string why_no_gpu{};
  int64_t memory_bytes = 0;
  int usable_threads = 1;  ///< How many can run at once, hyperthreads and efficiency cores included.
};

/// The facts of every GPU; never none. Throws `InputError` that says why if there is none to use: a build
/// without the CUDA Toolkit, no driver, a driver that is too old, or no device.
std::vector<Target> probe_cuda_gpus();

/// Looking for GPUs starts their driver, which takes a while.
Machine probe_machine(bool with_gpus);

/// Empty if `machine` has the device `target`. Otherwise what it has instead.
std::string why_unlike(const Machine& machine, const Target& target);

}  // namespace runnel
