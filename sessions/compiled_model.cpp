#include "sessions/compiled_model.h"

#include <algorithm>

#include "engine/codegen/codegen.h"
#include "engine/measure/builder.h"
#include "sessions/memory_needs.h"

namespace runnel {
namespace {

ModelPlan plan_that_fits(const Partition& partition, const std::vector<AppliedSchedule>& schedules,
                         const Target& target) {
  ModelPlan plan = plan_model(partition, schedules);
  check_plan_fits(plan, target);
  return plan;
}

std::vector<KernelImage> compile_tasks(const Partition& partition,
                                       const std::vector<AppliedSchedule>& schedules, const Target& target) {
  check_compilable(target);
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

}  // namespace

CompiledModel::CompiledModel(const Partition& partition, const std::vector<AppliedSchedule>& schedules,
                             const Target& target)
    : CompiledModel{partition, plan_that_fits(partition, schedules, target), open_device(target),
                    compile_tasks(partition, schedules, target)} {}

CompiledModel::CompiledModel(const Partition& partition, ModelPlan plan, std::unique_ptr<Device> device,
                             const std::vector<KernelImage>& images)
    : graph_(partition.graph), plan_(std::move(plan)), device_(std::move(device)) {
  for (const KernelImage& image : images) kernels_.push_back(device_->load(image));
  for (size_t space = 0; space < spaces_.size(); ++space) {
    spaces_[space] = device_->allocate(plan_.elements[space]);
  }
  for (const ModelPlan::Call& planned : plan_.calls) {
    Call& call = calls_.emplace_back(Call{kernels_[planned.task].get(), {}});
    for (const ModelPlan::Region& region : planned.parameters) call.parameters.push_back(address_of(region));
    for (const ModelPlan::Upload& constant : planned.uploads) upload(constant);
    call.kernel->prepare(call.parameters);
  }
  for (const ModelPlan::Upload& constant : plan_.result_uploads) upload(constant);
  spaces_[ModelPlan::kStaging].reset();
  run_calls_ = device_->record([this] {
    for (const Call& call : calls_) call.kernel->run(call.parameters);
  });
}

void CompiledModel::upload(const ModelPlan::Upload& upload) {
  if (upload.region.elements == 0) return;
  if (device_->shares_host_memory()) return upload.constant.read(host_view(upload.region));
  device_->upload(address_of(upload.region), upload.constant.floats());
}

std::span<float> CompiledModel::host_view(const ModelPlan::Region& region) {
  const auto size = static_cast<size_t>(region.elements);
  if (device_->shares_host_memory()) return {address_of(region), size};
  return host_copies_.try_emplace(&region, size).first->second;
}

HostTensor CompiledModel::output(size_t position) {
  const GraphValue& value = graph_.values[graph_.outputs.at(position)];
  return HostTensor::from_floats(value.shape, host_view(plan_.outputs[position]), value.type);
}

void CompiledModel::run() {
  const bool copies = !device_->shares_host_memory();
  for (const ModelPlan::Region& region : plan_.inputs) {
    if (copies && region.elements > 0) device_->upload(address_of(region), host_view(region));
  }
  run_calls_();
  for (const auto* regions : {&plan_.checks, &plan_.outputs}) {
    for (const ModelPlan::Region& region : *regions) {
      if (copies && region.elements > 0) device_->download(host_view(region), address_of(region));
    }
  }
  for (size_t c = 0; c < plan_.checks.size(); ++c) graph_.checks[c].verify(host_view(plan_.checks[c]));
}

std::vector<double> CompiledModel::time_nodes() {
  std::vector<double> times;
  times.reserve(calls_.size());
  for (Call& call : calls_) {
    if (!call.timed) call.timed = device_->record_timed([&call] { call.kernel->run(call.parameters); });
    times.push_back(call.timed());
  }
  return times;
}

}  // namespace runnel
