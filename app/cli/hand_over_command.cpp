// `runnel hand-over` compiles a model for Python's `Model`. On standard output it sends one frame, of the
// manifest and the model's image, and then the weights. For a model that has to be compiled for each size, it
// sends a manifest of the `open` dimensions alone, and Python asks again with the sizes of each run.

#include <unistd.h>

#include "app/cli/loaded_model.h"
#include "engine/deploy/compiled_model.h"
#include "engine/deploy/export_library.h"
#include "engine/deploy/kept_model.h"
#include "engine/io/npy.h"
#include "engine/runtime/model_image.h"
#include "sessions/log/log.h"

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
  for (const std::string& extension : target.cpu.extensions) image.extensions.push_back(extension.c_str());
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

/// The workload with what its session gives it, but no run's sizes.
struct Asked {
  Workload workload;
  GivenInputs given;

  explicit Asked(const Options& options)
      : workload(options.chosen_workload()), given(read_given_inputs(options.inputs)) {
    if (!options.session.empty()) workload.follow(read_header(options.session).workload, given);
  }
};

/// The dimensions that each run must give a size, and the ranges that any of the model's have.
struct OpenDimensions {
  std::vector<std::string> names;
  NamedSizes ranges;
};

/// For an ONNX model whose ranges cannot be followed.
OpenDimensions varying_dimensions(const Asked& asked) {
  OpenDimensions open;
  const DimensionBindings& flags = asked.workload.dimensions;
  for (const DeclaredTensor& input : read_onnx_signature(asked.workload.text).first) {
    for (const auto& size : input.shape) {
      if (const auto* name = std::get_if<std::string>(&size))
        collect_sizes(asked.given.size_for(*name, flags), open.ranges);
    }
  }
  open.names = asked.given.missing_sizes();  // A placeholder's range may serve these.
  for (const auto& [name, range] : open.ranges) open.names.push_back(name);
  return open;
}

/// A model may be valid at some sizes alone, as multiples of 16. One that is at neither end is just faulty.
bool loads_at_an_end(const Options& options, const NamedSizes& ranges) {
  for (const auto end : {&SizeRange::low, &SizeRange::high}) {
    Asked asked(options);
    for (const auto& [name, range] : ranges) asked.workload.dimensions[name] = range;
    for (auto& [name, size] : asked.workload.dimensions) {
      if (size.sum.empty()) size = Dimension(size.range.*end);
    }
    try {
      load_graph(asked.workload, asked.given);
      return true;
    } catch (const InputError&) {
      continue;
    }
  }
  return false;
}

void send_open_model(const Options& options, const OpenDimensions& open) {
  keep_model(options.workload, options.output);
  const auto [inputs, outputs] = read_onnx_signature(KeptModel(options.output).path());
  Json manifest{{"open", open.names}, {"inputs", declared_json(inputs)}, {"outputs", declared_json(outputs)}};
  for (const auto& [name, range] : open.ranges)
    manifest["sizes"].push_back({{"name", name}, {"low", range.low}, {"high", range.high}});
  send_frame(manifest, {});
}

/// For an ONNX model that did not load. Empty unless it may at other sizes.
std::optional<OpenDimensions> open_after_failure(const Options& options) try {
  const Asked asked(options);
  OpenDimensions open = varying_dimensions(asked);
  // Its ranges may still be followed once the unbound dimensions have sizes.
  if (options.session.empty()) {
    const std::vector<std::string> unbound = open_dimensions(asked.workload);
    if (!unbound.empty()) return OpenDimensions{unbound, open.ranges};
  }
  if (open.names.empty() || !loads_at_an_end(options, open.ranges)) return {};
  return open;
} catch (const InputError&) {
  return {};  // The first failure says more.
}

/// `LoadedModel` puts one size in the place of a range that it cannot follow. That suits a single run alone.
void hand_over(const Options& options) {
  std::optional<LoadedModel> loaded;
  try {
    loaded.emplace(options);
  } catch (const InputError&) {
    if (options.strict || !is_onnx_file(options.chosen_workload())) throw;
    const std::optional<OpenDimensions> open = open_after_failure(options);
    if (!open) throw;
    return send_open_model(options, *open);
  }
  const bool has_dropped_ranges = loaded->given.has_met_range() && loaded->partition.graph.sizes.empty();
  if (!has_dropped_ranges) return send_model(*loaded);
  Asked asked(options);
  if (is_onnx_file(asked.workload)) {
    const OpenDimensions open = varying_dimensions(asked);
    if (!open.names.empty()) return send_open_model(options, open);
  } else if (!load_workload(asked.workload, loaded->target, asked.given).graph.sizes.empty()) {
    throw InputError("a size lies outside the session's range, so give each of the others one size too");
  }
  send_model(*loaded);
}

}  // namespace

int hand_over_command(const Options& options) {
  Options chosen = options;
  std::optional<KeptModel> kept;
  if (options.is_kept) chosen.workload = kept.emplace(options.workload).path();
  hand_over(chosen);
  return 0;
}

}  // namespace runnel::cli
