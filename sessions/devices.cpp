#include "sessions/devices.h"

#include <fmt/core.h>

#include <algorithm>

#include "engine/runtime/cuda_device.h"
#include "engine/support/error.h"
#include "engine/target/gpu_presets.h"
#include "engine/target/host_cpu.h"

namespace runnel {

namespace {

constexpr int kMostThreads = 1024;

Target choose_gpu(std::optional<int> ordinal, const std::optional<Target>& earlier) {
  DeviceList list = list_devices();
  if (!list.why_no_gpu.empty()) throw InputError("cannot use the target cuda: " + list.why_no_gpu);
  const auto count = static_cast<int>(list.usable.size()) - 1;
  if (!ordinal) {
    ordinal = earlier && earlier->is_gpu() && earlier->gpu.ordinal < count ? earlier->gpu.ordinal : 0;
  }
  if (*ordinal < 0 || *ordinal >= count) {
    throw InputError(fmt::format("there is no GPU {}; the numbers go from 0 to {}", *ordinal, count - 1));
  }
  return list.usable.at(static_cast<size_t>(*ordinal));
}

}  // namespace

Target choose_target(const TargetRequest& request, const std::optional<Target>& earlier) {
  if (request.threads < 0 || request.threads > kMostThreads) {
    throw InputError(fmt::format("the number of threads must be from 1 to {}", kMostThreads));
  }
  const std::string& name = request.name;
  if (request.device && name != "auto" && name != "cuda") {
    throw InputError(fmt::format("a device number chooses a GPU, but the target is {}", name));
  }
  if (name.starts_with("cuda:")) return gpu_preset(name.substr(name.find(':') + 1));
  if (name == "cuda" || request.device) return choose_gpu(request.device, earlier);
  if (name == "auto" && earlier && earlier->gpu.preset) return *earlier;
  if (name != "auto" && name != "cpu" && !name.starts_with("cpu:")) {
    throw InputError(
        fmt::format("unknown target '{}'; choose from auto, cpu, cpu:ISA, cuda and cuda:PRESET", name));
  }
  const bool follows_cpu = earlier && !earlier->is_gpu() && earlier->name == probe_host_cpu().name;
  if (name == "auto" && !follows_cpu && list_devices().why_no_gpu.empty()) return choose_gpu({}, earlier);
  const int threads = request.threads == 0 && follows_cpu ? earlier->cpu.threads : request.threads;
  if (name.starts_with("cpu:")) return probe_host_cpu(threads, name.substr(name.find(':') + 1));
  return follows_cpu ? probe_host_cpu(threads, earlier->cpu.isa) : probe_host_cpu(threads);
}

DeviceList list_devices() {
  DeviceList list;
  try {
    list.usable = probe_cuda_gpus();
  } catch (const std::runtime_error& error) {
    list.why_no_gpu = error.what();
  }
  list.usable.push_back(probe_host_cpu());
  return list;
}

}  // namespace runnel
