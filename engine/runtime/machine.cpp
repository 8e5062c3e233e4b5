#include "engine/runtime/machine.h"

#include <algorithm>

#include "engine/support/usable_cores.h"
#include "engine/target/host_cpu.h"

namespace runnel {

Machine probe_machine(bool with_gpus) {
  Machine machine{.cpus = {}, .memory_bytes = host_memory_bytes(), .usable_threads = usable_threads()};
  for (const std::string& isa : host_instruction_sets()) machine.cpus.push_back(probe_host_cpu(0, isa));
  try {
    if (with_gpus) machine.gpus = probe_cuda_gpus();
  } catch (const std::runtime_error& error) {
    machine.why_no_gpu = error.what();
  }
  return machine;
}

std::string why_unlike(const Machine& machine, const Target& target) {
  if (target.kind == DeviceKind::Cpu) {
    const bool has_it = std::ranges::any_of(machine.cpus, [&](const Target& cpu) {
      const auto has = [&](const std::string& extension) {
        return std::ranges::count(cpu.cpu.extensions, extension) > 0;
      };
      return cpu.name == target.name && std::ranges::all_of(target.cpu.extensions, has) &&
             cpu.cpu.isa == target.cpu.isa && machine.usable_threads >= target.cpu.threads;
    });
    return has_it ? "" : machine.cpus.front().description();
  }
  const auto ordinal = static_cast<size_t>(target.gpu.ordinal);
  if (machine.gpus.empty()) return "no usable GPU (" + machine.why_no_gpu + ")";
  if (ordinal >= machine.gpus.size()) return "no GPU " + std::to_string(ordinal);
  const std::string found = machine.gpus[ordinal].description();
  return found == target.description() ? "" : found;
}

}  // namespace runnel
