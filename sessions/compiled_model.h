#pragma once

#include "engine/runtime/device.h"
#include "sessions/model_plan.h"

namespace runnel {

/// A whole model, compiled, with its weights packed on the device.
class CompiledModel {
 public:
  /// `schedules` has one entry for each task. `partition` must outlive the object.
  CompiledModel(const Partition& partition, const std::vector<AppliedSchedule>& schedules,
                const Target& target);
  /// The same, on a device of the caller's with kernels that it has loaded.
  CompiledModel(const Partition& partition, ModelPlan plan, std::unique_ptr<Device> device,
                const std::vector<KernelImage>& images);

  /// Host memory for one of the graph's inputs. On a CPU the kernels use it directly.
  std::span<float> input(size_t position) { return host_view(plan_.inputs.at(position)); }
  HostTensor output(size_t position);

  /// From the inputs to the outputs, with the copies to and from a GPU. Throws `InputError` if a value
  /// fails one of the graph's checks.
  void run();

  /// Runs the model once more on the last inputs, and gives each node's milliseconds.
  std::vector<double> time_nodes();

 private:
  struct Call {
    Kernel* kernel;
    std::vector<float*> parameters;
    std::function<double()> timed{};  ///< Recorded on first use.
  };

  float* address_of(const ModelPlan::Region& region) const {
    return spaces_[region.space].get() + region.offset;
  }
  std::span<float> host_view(const ModelPlan::Region& region);
  void upload(const ModelPlan::Upload& upload);

  const Graph& graph_;
  ModelPlan plan_;
  std::unique_ptr<Device> device_;
  std::map<const ModelPlan::Region*, std::vector<float>> host_copies_;  ///< Of what is on a GPU.
  std::array<DeviceMemory, ModelPlan::kSpaces> spaces_;
  std::vector<std::unique_ptr<Kernel>> kernels_;
  std::vector<Call> calls_;
  std::function<void()> run_calls_;
};

}  // namespace runnel
