#include "sessions/compiled_model.h"

#include <algorithm>
#include <utility>

#include "engine/codegen/codegen.h"
#include "engine/measure/builder.h"
#include "engine/support/error.h"

namespace runnel {
namespace {

std::vector<KernelImage> compile_tasks(const Partition& partition,
                                       const std::vector<AppliedSchedule>& schedules, const Target& target) {
  std::vector<LoopNest> nests(schedules.size());
  std::ranges::transform(schedules, nests.begin(), &AppliedSchedule::nest);
  std::vector<KernelImage> images;
  for (Build& build : build_all(nests, target)) {
    if (!build.image) {
      throw SystemError("cannot compile " + partition.tasks[images.size()].name + ": " + build.error);
    }
    images.push_back(std::move(*build.image));
  }
  return images;
}

int64_t extra_elements(const KernelImage& image, bool packed) {
  int64_t total = 0;
  for (const KernelImage::Extra& extra : image.extras) {
    total += extra.packed == packed ? aligned_size(extra.elements) : 0;
  }
  return total;
}

bool is_read_in_runs(const LoopNest& nest, size_t argument) {
  return std::ranges::any_of(nest.run, [&](const Region& region) {
    return buffers_used(region.body).contains(nest.buffers[argument].name);
  });
}

}  // namespace

CompiledModel::CompiledModel(const Partition& partition, const std::vector<AppliedSchedule>& schedules,
                             const Target& target)
    : graph_(partition.graph),
      on_host_(!target.is_gpu()),
      plan_(plan_memory(graph_)),
      device_(open_device(target)) {
  check_compilable(target);
  const std::vector<KernelImage> images = compile_tasks(partition, schedules, target);
  int64_t workspace = 0;
  int64_t packed = 0;
  for (size_t task = 0; task < images.size(); ++task) {
    kernels_.push_back(device_->load(images[task]));
    workspace = std::max(workspace, extra_elements(images[task], false));
    packed += extra_elements(images[task], true) * partition.tasks[task].count;
  }
  arena_ = device_->allocate(plan_.elements + workspace);
  packed_ = device_->allocate(packed);

  float* next_packed = packed_.get();
  for (size_t n = 0; n < graph_.nodes.size(); ++n) {
    const Node& node = graph_.nodes[n];
    const size_t task = partition.task_of_node[n];
    Call call{kernels_[task].get(), {}};
    std::vector<DeviceMemory> until_packed;
    for (size_t a = 0; a < node.inputs.size(); ++a) {
      const bool only_packed =
          graph_.is_constant(node.inputs[a]) && !is_read_in_runs(schedules[task].nest, a);
      call.parameters.push_back(only_packed ? until_packed.emplace_back(upload_constant(node.inputs[a])).get()
                                            : address_of(node.inputs[a]));
    }
    call.parameters.push_back(address_of(node.output));
    float* next_workspace = arena_.get() + plan_.elements;
    for (const KernelImage::Extra& extra : images[task].extras) {
      float*& next = extra.packed ? next_packed : next_workspace;
      call.parameters.push_back(std::exchange(next, next + aligned_size(extra.elements)));
    }
    call.kernel->prepare(call.parameters);
    calls_.push_back(std::move(call));
  }
  run_calls_ = device_->record([this] {
    for (const Call& call : calls_) call.kernel->run(call.parameters);
  });
}

DeviceMemory CompiledModel::upload_constant(ValueId value) {
  const std::vector<float> data = graph_.values[graph_.storage_of(value)].data();
  DeviceMemory memory = device_->allocate(std::ssize(data));
  device_->upload(memory.get(), data);
  return memory;
}

float* CompiledModel::address_of(ValueId value) {
  const ValueId storage = graph_.storage_of(value);
  if (!graph_.is_constant(storage)) return arena_.get() + plan_.offsets.at(storage);
  if (!constants_.contains(storage)) constants_[storage] = upload_constant(storage);
  return constants_.at(storage).get();
}

std::span<float> CompiledModel::host_view(ValueId value) {
  const auto size = static_cast<size_t>(element_count(graph_.values[value].shape));
  if (on_host_) return {address_of(value), size};
  return staging_.try_emplace(value, size).first->second;
}

void CompiledModel::run() {
  for (const ValueId value : graph_.inputs) {
    if (!on_host_) device_->upload(address_of(value), host_view(value));
  }
  run_calls_();
  for (const ValueId value : graph_.outputs) {
    if (!on_host_) device_->download(host_view(value), address_of(value));
  }
}

std::vector<double> CompiledModel::time_nodes() {
  std::vector<double> times;
  times.reserve(calls_.size());
  for (const Call& call : calls_) {
    times.push_back(device_->time_ms([&] { call.kernel->run(call.parameters); }));
  }
  return times;
}

}  // namespace runnel
