#include "sessions/devices.h"

#include <fmt/core.h>

#include <algorithm>

#include "engine/runtime/cuda_device.h"
#include "engine/support/error.h"
#include "engine/target/host_cpu.h"

namespace runnel {

constexpr int kMostThreads = 1024;

Target choose_target(const TargetRequest& request, const std::optional<Target>& earlier) {
  if (request.threads < 0 || request.threads > kMostThreads) {
    throw InputError(fmt::format("the number of threads must be from 1 to {}", kMostThreads));
  }
  const std::string& name = request.name;
  if (name == "cuda") {
    try {
      return probe_cuda_gpu();
    } catch (const InputError& error) {
      throw InputError(fmt::format("cannot use the target cuda: {}", error.what()));
    }
  }
  if (name != "auto" && name != "cpu" && !name.starts_with("cpu:")) {
    throw InputError(fmt::format("unknown target '{}'; choose from auto, cpu, cpu:ISA and cuda", name));
  }
  const bool follows_cpu = earlier && !earlier->is_gpu() && earlier->name == probe_host_cpu().name;
  if (name == "auto" && !follows_cpu) {
    const Target first = list_devices().usable.front();
    if (first.is_gpu()) return first;
  }
  const int threads = request.threads == 0 && follows_cpu ? earlier->cpu.threads : request.threads;
  if (name.starts_with("cpu:")) return probe_host_cpu(threads, name.substr(name.find(':') + 1));
  return follows_cpu ? probe_host_cpu(threads, earlier->cpu.isa) : probe_host_cpu(threads);
}

DeviceList list_devices() {
  DeviceList list;
  try {
    list.usable.push_back(probe_cuda_gpu());
  } catch (const std::runtime_error& error) {
    list.why_no_gpu = error.what();
  }
  list.usable.push_back(probe_host_cpu());
  return list;
}

}  // namespace runnel
