#include <fmt/format.h>

#include "app/cli/commands.h"
#include "app/cli/output.h"
#include "engine/codegen/cuda/nvrtc.h"
#include "engine/target/gpu_presets.h"
#include "sessions/wording.h"

namespace runnel::cli {

int devices_command(const Options& options) {
  const DeviceList list = list_devices();
  if (options.json) {
    Json json{{"auto", list.usable.front().kind_name()}, {"devices", Json::array()}};
    for (const Target& target : list.usable) {
      json["devices"].push_back({{"target", target.kind_name()},
                                 {"device", target.description()},
                                 {"facts", nlohmann::json(target).at("facts")}});
    }
    if (!list.why_no_gpu.empty()) json["why_no_gpu"] = list.why_no_gpu;
    for (const auto& [name, target] : gpu_presets()) {
      json["presets"].push_back({{"target", "cuda:" + name},
                                 {"device", target.description()},
                                 {"problem", why_cuda_cannot_compile(target.gpu.architecture)}});
    }
    print_json(json);
    return 0;
  }
  for (const Target& target : list.usable) {
    fmt::print("{:<5} {}{}{}\n", target.kind_name(),
               target.is_gpu() ? fmt::format("device {}: ", target.gpu.ordinal) : "", target.description(),
               &target == &list.usable.front() ? " (auto)" : "");
  }
  if (!list.why_no_gpu.empty()) fmt::print("cuda  unavailable: {}\n", list.why_no_gpu);
  fmt::print("\nPresets, for --predict-only:\n");
  for (const auto& [name, target] : gpu_presets()) {
    const std::string problem = why_cuda_cannot_compile(target.gpu.architecture);
    fmt::print("cuda:{:<10} {}{}\n", name, target.description(), problem.empty() ? "" : " (" + problem + ")");
  }
  return 0;
}

int tasks_command(const Options& options) {
  const Target target = choose_target(options.target);
  const Partition model = load_workload(options.chosen_workload(), target);
  Json json{{"target", target.kind_name()}, {"device", target.description()}, {"tasks", Json::array()}};
  std::vector<std::vector<std::string>> rows{{"task", "count", "MFLOP"}};
  double flops = 0;
  for (const Task& task : model.tasks) {
    json["tasks"].push_back(task_json(task));
    json["tasks"].back()["expression"] = to_string(task.computation);
    rows.push_back({task.name, std::to_string(task.count), figure_text(task.flops / 1e6)});
    flops += task.flops * task.count;
  }
  if (options.json) {
    print_json(json);
    return 0;
  }
  print_table(rows);
  fmt::print("\ntasks: {}; kernels: {}; GFLOP: {}\n", model.tasks.size(), model.graph.nodes.size(),
             figure_text(flops / 1e9));
  return 0;
}

}  // namespace runnel::cli
