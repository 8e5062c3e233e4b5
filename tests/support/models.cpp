#include "tests/support/models.h"

#include <dlfcn.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "engine/backend/backend.h"
#include "engine/backend/layout.h"
#include "engine/deploy/export_library.h"
#include "engine/runtime/c/model.h"
#include "engine/target/host_cpu.h"
#include "tests/support/cuda_on_host.h"
#include "tests/support/workloads.h"

namespace runnel::testing {
namespace {

/// Like a GPU, it is reached through copies only. Kernels are loaded in the order of the programs.
class HostGpu final : public Device {
 public:
  explicit HostGpu(const std::vector<std::string>& programs)
      : Device(device_open_cpu, {1, 0}), host_(programs) {
    driver().shares_host_memory = 0;
    driver().allocate = [](device_driver*, void** memory, size_t bytes) {
      std::memset(*memory = std::malloc(bytes + 1), 0xff, bytes);  // That is a NaN.
      return MODEL_OK;
    };
    driver().launch = [](device_driver*, const device_launch* launch, void* const* parameters, int count) {
      const Program& program = *static_cast<const Program*>(launch->handle);
      return as_status([&] {
        program.first->run(program.second, {{launch->symbol, launch->items, launch->threads}},
                           {parameters, static_cast<size_t>(count)}, ThreadOrder::Backward);
      });
    };
  }

  void fill(Bytes, uint32_t) override { internal_error("no trial runs here"); }
  void evict(const std::vector<Bytes>&) override { internal_error("no trial runs here"); }
  std::function<double()> record_timed(const std::function<void()>&) override {
    internal_error("an emulated kernel has no time");
  }

 private:
  using Program = std::pair<const CudaOnHost*, size_t>;

  std::shared_ptr<void> link(const std::string& /*binary*/, std::span<device_launch> launches) override {
    const auto program = std::make_shared<Program>(&host_, loaded_++);
    for (device_launch& launch : launches) launch.handle = program.get();
    return program;
  }

  CudaOnHost host_;
  size_t loaded_ = 0;
};

std::vector<HostTensor> run_once(CompiledModel& model, const Graph& graph) {
  model.run();
  std::vector<HostTensor> outputs;
  outputs.reserve(graph.outputs.size());
  for (size_t o = 0; o < graph.outputs.size(); ++o) outputs.push_back(model.output(o));
  return outputs;
}

}  // namespace

std::vector<HostTensor> outputs_of(CompiledModel& model, const Graph& graph, const GivenInputs& given) {
  model.set_inputs(given);
  model.run();
  return run_once(model, graph);
}

std::vector<HostTensor> run_untuned(const Workload& workload, GivenInputs given) {
  const Target target = probe_host_cpu(1);
  const Partition partition = load_workload(workload, target, given);
  CompiledModel model(partition, apply_schedules(partition.tasks, target, nullptr), target);
  return outputs_of(model, partition.graph, given);
}

std::vector<HostTensor> run_as_cuda_on_host(const Partition& partition, const GivenInputs& given) {
  const std::vector<AppliedSchedule> schedules = apply_schedules(partition.tasks, example_gpu(), nullptr);
  std::vector<std::string> programs;
  std::vector<KernelImage> images;
  for (const LoopNest& nest : nests_of(schedules)) {
    images.push_back(describe_kernel(nest));
    programs.push_back(source_of(nest, example_gpu()));
  }
  CompiledModel model(partition, plan_model(partition, schedules), std::make_unique<HostGpu>(programs),
                      images);
  model.set_inputs(given);
  return run_once(model, partition.graph);
}

std::vector<HostTensor> run_exported(const Partition& partition,
                                     const std::vector<AppliedSchedule>& schedules, const Target& target,
                                     const GivenInputs& given, const std::filesystem::path& folder) {
  export_library(partition, schedules, target, "model", folder);
  const std::shared_ptr<void> library(dlopen((folder / "libmodel.so").c_str(), RTLD_NOW | RTLD_LOCAL),
                                      dlclose);
#define FROM_LIBRARY(name) reinterpret_cast<decltype(&(name))>(dlsym(library.get(), #name))

  const Graph& graph = partition.graph;
  const std::vector<Constant> elements = given.for_inputs(graph);
  std::vector<HostTensor> tensors;
  for (size_t i = 0; i < graph.inputs.size(); ++i) {
    const GraphValue& value = graph.values[graph.inputs[i]];
    tensors.push_back({value.shape, value.type, elements[i].tensor().bytes});
  }
  for (const ValueId output : graph.outputs) {
    const GraphValue& value = graph.values[output];
    tensors.push_back(
        HostTensor::of(value.shape, std::vector<float>(element_count(value.shape)), value.type));
  }
  std::vector<void*> data(tensors.size());
  std::ranges::transform(tensors, data.begin(), [](HostTensor& tensor) { return tensor.bytes.data(); });

  model_instance* instance = nullptr;
  const bool ran =
      FROM_LIBRARY(model_create)((folder / "model.weights").c_str(), nullptr, &instance) == MODEL_OK &&
      FROM_LIBRARY(model_run)(instance, data.data(), &data[elements.size()]) == MODEL_OK;
  FROM_LIBRARY(model_destroy)(instance);
  if (!ran) throw InputError(FROM_LIBRARY(model_last_error)());
  return {tensors.begin() + std::ssize(elements), tensors.end()};
}

GivenInputs inputs_of(const std::vector<HostTensor>& tensors) {
  GivenInputs given;
  for (const HostTensor& tensor : tensors) given.add("", "the test's tensor", [tensor] { return tensor; });
  return given;
}

HostTensor vector_of(DataType type, const std::vector<Exact>& values) {
  return HostTensor::of({std::ssize(values)}, values, type);
}

HostTensor tensor_of(const Shape& shape, const std::vector<float>& values, DataType type) {
  ensure(element_count(shape) == std::ssize(values), "the values do not fill the shape");
  return HostTensor::of(shape, values, type);
}

}  // namespace runnel::testing
