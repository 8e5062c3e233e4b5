#pragma once

#include "engine/deploy/model_plan.h"
#include "engine/deploy/timeline.h"
#include "engine/graph/given_inputs.h"
#include "engine/runtime/device.h"
#include "engine/tensor/host_tensor.h"

namespace runnel {

/// Throws `InputError` if the model is too large for this machine.
ModelPlan plan_that_fits(const Partition& partition, const std::vector<AppliedSchedule>& schedules,
                         const Target& target);
/// A kernel for each of `nests_of(schedules)`.
std::vector<KernelImage> compile_tasks(const Partition& partition,
                                       const std::vector<AppliedSchedule>& schedules, const Target& target);

/// `runs` has what `CompiledModel::time_nodes` gave in each of several runs.
Timeline timeline_of(const Partition& partition, const std::vector<std::vector<double>>& runs);

/// A whole model, compiled, with its weights packed on the device. It calls the runtime as an exported
/// library's client does, with buffers of its own.
class CompiledModel {
 public:
  /// `schedules` has one entry for each task. `partition` must outlive the object.
  CompiledModel(const Partition& partition, const std::vector<AppliedSchedule>& schedules,
                const Target& target);
  /// The same, on a device of the caller's, with the kernels that it has compiled from `nests_of`.
  CompiledModel(const Partition& partition, ModelPlan plan, std::unique_ptr<Device> device,
                const std::vector<KernelImage>& images);

  /// The sizes hold for the runs that follow. By default they are those of `GivenInputs::sizes_for`.
  void set_inputs(const GivenInputs& given) { set_inputs(given, given.sizes_for(graph_)); }
  void set_inputs(const GivenInputs& given, const SizeValues& sizes);
  const SizeValues& sizes() const { return sizes_; }
  HostTensor input(size_t position) const { return tensor(position); }
  HostTensor output(size_t position) const { return tensor(graph_.inputs.size() + position); }

  /// From the inputs to the outputs, with the copies to and from a GPU. Throws `InputError` if a value
  /// fails one of the graph's checks.
  void run();
  /// The milliseconds of each of so many runs after a warm-up, or with 0, of about `seconds` of them.
  std::vector<double> time_runs(int runs, double seconds);
  /// Runs the model once more on the last inputs, and gives each node's milliseconds.
  std::vector<double> time_nodes();

  // These run a model node by node, and check nothing.
  void take_inputs() { check_status(plan_take_inputs(runner_.get(), request())); }
  void run_node(size_t node);
  double time_node(size_t node);
  /// An output or a node's result, in the order in which the kernels store it.
  HostTensor read(ValueId value) const;
  void write(ValueId value, const HostTensor& tensor);

 private:
  plan_request request();
  HostTensor tensor(size_t position) const;

  const Graph& graph_;
  ModelPlan plan_;
  plan_tables tables_;
  std::unique_ptr<Device> device_;
  std::vector<std::unique_ptr<Kernel>> kernels_;
  std::vector<device_launch> launches_;
  std::shared_ptr<plan_runner> runner_;
  std::vector<std::shared_ptr<void>> memory_;  ///< On the host, for the inputs and then the outputs.
  std::vector<void*> buffers_;
  SizeValues sizes_ = largest_of(graph_.sizes);
  std::vector<int64_t> size_list_;
  std::map<size_t, std::function<double()>> timed_nodes_;
};

}  // namespace runnel
