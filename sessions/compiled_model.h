#pragma once

#include "engine/graph/memory_plan.h"
#include "engine/runtime/device.h"
#include "sessions/apply.h"

namespace runnel {

/// A whole model, compiled, with its weights packed on the device.
class CompiledModel {
 public:
  /// `schedules` has one entry for each task. `partition` must outlive the object.
  CompiledModel(const Partition& partition, const std::vector<AppliedSchedule>& schedules,
                const Target& target);

  /// Host memory for the graph's inputs and outputs, by position. On a CPU the kernels use it directly.
  std::span<float> input(size_t position) { return host_view(graph_.inputs.at(position)); }
  std::span<const float> output(size_t position) { return host_view(graph_.outputs.at(position)); }

  /// From the inputs to the outputs, with the copies to and from a GPU.
  void run();

  /// Runs the model once more on the last inputs, and gives each node's milliseconds.
  std::vector<double> time_nodes();

 private:
  struct Call {
    Kernel* kernel;
    std::vector<float*> parameters;
  };

  float* address_of(ValueId value);
  std::span<float> host_view(ValueId value);
  DeviceMemory upload_constant(ValueId value);

  const Graph& graph_;
  bool on_host_;
  std::map<ValueId, std::vector<float>> staging_;  ///< Host copies of what is on a GPU.
  MemoryPlan plan_;
  std::unique_ptr<Device> device_;
  DeviceMemory arena_;   ///< The planned values, then one workspace that all kernels share.
  DeviceMemory packed_;  ///< Every kernel's packed constants, in the order of use.
  std::map<ValueId, DeviceMemory> constants_;  ///< Those that some kernel reads in place.
  std::vector<std::unique_ptr<Kernel>> kernels_;
  std::vector<Call> calls_;
  std::function<void()> run_calls_;
};

}  // namespace runnel
