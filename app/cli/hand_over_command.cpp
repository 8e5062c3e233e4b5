// `runnel hand-over` compiles a model for Python's `Model`. On standard output it sends one frame, of the
// manifest and the model's image, and then the weights.

#include <unistd.h>

#include "app/cli/loaded_model.h"
#include "engine/deploy/compiled_model.h"
#include "engine/deploy/export_library.h"
#include "engine/runtime/model_image.h"

namespace runnel::cli {
namespace {

void send_frame(const Json& manifest, std::string image) {
  if (!Channel(-1, STDOUT_FILENO)
           .send({manifest.dump(-1, ' ', false, Json::error_handler_t::replace), std::move(image)}))
    throw_errno("cannot write to standard output");
}

void send_model(const LoadedModel& loaded) {
  const auto& [session, target, workload, given, partition, sizes, schedules] = loaded;
  const ModelPlan plan = plan_that_fits(partition, schedules, target);
  const std::vector<KernelImage> kernels = compile_tasks(partition, schedules, target);
  ModelImage image{target.kind == DeviceKind::Cuda,
                   {target.cpu.threads, target.gpu.ordinal},
                   static_cast<const PlanTables&>(plan)};
  for (const ValueId id : tensors_of(partition.graph)) {
    const GraphValue& value = partition.graph.values[id];
    image.descriptions.push_back({value.name.c_str(), static_cast<model_type>(value.type),
                                  static_cast<int>(value.shape.size()), nullptr, 0, 0});
  }
  for (const KernelImage& kernel : kernels)
    image.codes.push_back({kernel.binary, static_cast<size_t>(kernel.scratch_bytes), kernel.launches()});
  send_frame(manifest_of(partition, plan, schedules, target), image.to_bytes());
  for (const Constant& constant : plan.values) {
    if (!write_fully(STDOUT_FILENO, constant.tensor().bytes)) throw_errno("cannot write to standard output");
  }
}

Json declared_json(const std::vector<DeclaredTensor>& tensors) {
  Json list = Json::array();
  for (const auto& [name, type, shape] : tensors) {
    list.push_back({{"name", name}, {"type", facts_of(type).name}, {"shape", Json::array()}});
    for (const auto& size : shape)
      std::visit([&](const auto& each) { list.back()["shape"].push_back(each); }, size);
  }
  return list;
}

}  // namespace

int hand_over_command(const Options& options) {
  std::optional<LoadedModel> loaded;
  try {
    loaded.emplace(options);
  } catch (const InputError&) {
    // Python then asks again with the sizes of each run.
    const Workload workload = options.chosen_workload();
    if (!options.session.empty() || options.strict || !is_onnx_file(workload)) throw;
    const std::vector<std::string> open = open_dimensions(workload);
    if (open.empty()) throw;
    const auto [inputs, outputs] = read_onnx_signature(workload.text);
    send_frame({{"open", open}, {"inputs", declared_json(inputs)}, {"outputs", declared_json(outputs)}}, {});
    return 0;
  }
  send_model(*loaded);
  return 0;
}

}  // namespace runnel::cli
