#include "engine/deploy/compiled_model.h"

#include <algorithm>

#include "engine/backend/backend.h"
#include "engine/measure/builder.h"
#include "engine/support/stopwatch.h"

namespace runnel {

ModelPlan plan_that_fits(const Partition& partition, const std::vector<AppliedSchedule>& schedules,
                         const Target& target) {
  ModelPlan plan = plan_model(partition, schedules);
  check_plan_fits(plan, target);
  return plan;
}

std::vector<KernelImage> compile_tasks(const Partition& partition,
                                       const std::vector<AppliedSchedule>& schedules, const Target& target) {
  check_compilable(target);
  std::vector<std::string> names;
  for (size_t t = 0; t < schedules.size(); ++t)
    names.insert(names.end(), 1 + schedules[t].other_parts.size(), partition.tasks[t].name);
  std::vector<KernelImage> images;
  for (Build& build : build_all(nests_of(schedules), target)) {
    if (!build.image) throw SystemError("cannot compile " + names[images.size()] + ": " + build.error);
    images.push_back(std::move(*build.image));
  }
  return images;
}

Timeline timeline_of(const Partition& partition, const std::vector<std::vector<double>>& runs) {
  Timeline timeline;
  for (const KernelTime& time : kernel_times(runs)) {
    const size_t call = timeline.calls.size();
    const std::vector<std::string>& nodes = partition.graph.nodes[call].caption.nodes;
    timeline.calls.push_back(
        {partition.tasks[partition.task_of_node[call]].name, nodes.empty() ? "" : nodes.front(), time});
  }
  return timeline;
}

CompiledModel::CompiledModel(const Partition& partition, const std::vector<AppliedSchedule>& schedules,
                             const Target& target)
    : CompiledModel{partition, plan_that_fits(partition, schedules, target), open_device(target),
                    compile_tasks(partition, schedules, target)} {}

CompiledModel::CompiledModel(const Partition& partition, ModelPlan plan, std::unique_ptr<Device> device,
                             const std::vector<KernelImage>& images)
    : graph_(partition.graph), plan_(std::move(plan)), tables_(plan_.view()), device_(std::move(device)) {
  for (const KernelImage& image : images) {
    std::ranges::copy(kernels_.emplace_back(device_->load(image))->launches(), std::back_inserter(launches_));
  }
  const auto read = [](void* values, int constant, void* to, size_t bytes) {
    return as_status([&] { static_cast<Constant*>(values)[constant].read({static_cast<char*>(to), bytes}); });
  };
  plan_runner* started = nullptr;
  const model_status status =
      plan_start(&tables_, &device_->driver(), launches_.data(), read, plan_.values.data(), &started);
  runner_.reset(started, [](plan_runner* runner) { plan_end(runner, 1); });
  check_status(status);
  for (const plan_place& tensor : plan_.tensors) {
    memory_.push_back(
        device_->shares_host_memory()
            ? device_->allocate(tensor.bytes)
            : DeviceMemory(operator new(tensor.bytes), [](void* owned) { operator delete(owned); }));
    buffers_.push_back(memory_.back().get());
  }
}

void CompiledModel::set_inputs(const GivenInputs& given, const SizeValues& sizes) {
  const std::vector<Constant> elements = given.for_inputs(graph_, sizes);
  for (size_t i = 0; i < elements.size(); ++i)
    elements[i].read({static_cast<char*>(buffers_[i]),
                      static_cast<size_t>(elements[i].size() * size_of(elements[i].type()))});
  sizes_ = sizes;
  size_list_.clear();
  for (const auto& [name, range] : graph_.sizes) size_list_.push_back(sizes.at(name));
  timed_nodes_.clear();
}

plan_request CompiledModel::request() {
  return {size_list_.empty() ? nullptr : size_list_.data(), buffers_.data(),
          buffers_.data() + graph_.inputs.size(), nullptr};
}

void CompiledModel::run() { check_status(plan_run(runner_.get(), request(), 0)); }

void CompiledModel::run_node(size_t node) {
  for (const plan_call& call : plan_.calls_of_node[node]) check_status(plan_run_call(runner_.get(), &call));
}

double CompiledModel::time_node(size_t node) {
  std::function<double()>& timed = timed_nodes_[node];
  if (!timed) timed = device_->record_timed([this, node] { run_node(node); });
  return timed();
}

HostTensor CompiledModel::read(ValueId value) const {
  const auto bytes = static_cast<size_t>(at_sizes(graph_.bytes_of(value), sizes_));
  HostTensor tensor{at_sizes(graph_.values[value].shape, sizes_), graph_.values[value].type,
                    std::string(bytes, '\0')};
  if (bytes > 0)
    device_->download(tensor.bytes.data(), plan_address(runner_.get(), plan_.places.at(value)), bytes);
  return tensor;
}

void CompiledModel::write(ValueId value, const HostTensor& tensor) {
  if (tensor.bytes.empty()) return;
  device_->upload(plan_address(runner_.get(), plan_.places.at(value)), tensor.bytes.data(),
                  tensor.bytes.size());
}

HostTensor CompiledModel::tensor(size_t position) const {
  const ValueId id = tensors_of(graph_).at(position);
  const GraphValue& value = graph_.values[id];
  const auto bytes = static_cast<size_t>(at_sizes(graph_.bytes_of(id), sizes_));
  return {at_sizes(value.shape, sizes_), value.type, {static_cast<const char*>(buffers_[position]), bytes}};
}

std::vector<double> CompiledModel::time_runs(int runs, double seconds) {
  // Long enough for the caches to fill and the threads to settle on their cores.
  constexpr double kWarmUpSeconds = 0.1;
  constexpr size_t kMinRuns = 3;
  constexpr size_t kMaxRuns = 1000;
  const Stopwatch warm_up;
  do {
    run();
  } while (warm_up.seconds() < kWarmUpSeconds);
  std::vector<double> samples;
  const Stopwatch total;
  while (runs > 0 ? std::ssize(samples) < runs
                  : samples.size() < kMinRuns || (total.seconds() < seconds && samples.size() < kMaxRuns)) {
    const Stopwatch watch;
    run();
    samples.push_back(watch.milliseconds());
  }
  return samples;
}

std::vector<double> CompiledModel::time_nodes() {
  std::vector<double> times(graph_.nodes.size());
  for (size_t node = 0; node < times.size(); ++node) times[node] = time_node(node);
  return times;
}

}  // namespace runnel
