#include <fmt/format.h>
#include <fmt/ranges.h>

#include "app/cli/commands.h"
#include "app/cli/output.h"
#include "engine/backend/cuda/nvrtc.h"
#include "engine/target/host_cpu.h"
#include "engine/target/matrix_instructions.h"
#include "engine/target/target.h"
#include "sessions/analysis/wording.h"

namespace runnel::cli {

int devices_command(const Options& options) {
  const Machine machine = probe_machine(true);
  std::vector<Target> usable = machine.gpus;  // What `auto` picks comes first.
  usable.push_back(machine.cpus.front());
  if (options.json) {
    Json json{{"auto", usable.front().kind_name()}, {"devices", Json::array()}};
    for (const Target& target : usable) {
      json["devices"].push_back({{"target", target.kind_name()},
                                 {"device", target.description()},
                                 {"facts", nlohmann::json(target).at("facts")}});
    }
    json["cpu_targets"] = host_cpu_targets();
    if (!machine.why_no_gpu.empty()) json["why_no_gpu"] = machine.why_no_gpu;
    for (const auto& [name, target] : gpu_presets()) {
      json["presets"].push_back({{"target", "cuda:" + name},
                                 {"device", target.description()},
                                 {"problem", why_cuda_cannot_compile(target.gpu.architecture)}});
    }
    print_json(json);
    return 0;
  }
  for (const Target& target : usable) {
    fmt::print("{:<5} {}{}{}\n", target.kind_name(),
               &target != &usable.back() ? fmt::format("device {}: ", target.gpu.ordinal) : "",
               target.description(), &target == &usable.front() ? " (auto)" : "");
  }
  std::set<std::string> instructions;
  for (const MatrixInstruction* instruction : matrix_instructions_of(usable.back()))
    instructions.insert(instruction->name);
  if (!instructions.empty()) fmt::print("      its matrix instructions: {}\n", fmt::join(instructions, ", "));
  fmt::print("      as a target with named instructions: {}\n", fmt::join(host_cpu_targets(), ", "));
  if (!machine.why_no_gpu.empty()) fmt::print("cuda  unavailable: {}\n", machine.why_no_gpu);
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
  report_precision(options.chosen_workload(), target, model.tasks);
  Json json{{"target", target.kind_name()}, {"device", target.description()}, {"tasks", Json::array()}};
  std::vector<std::vector<std::string>> rows{{"task", "count", "MFLOP", "label"}};
  double flops = 0;
  for (const Task& task : model.tasks) {
    json["tasks"].push_back(task_json(task));
    json["tasks"].back()["expression"] = to_string(task.computation);
    rows.push_back({task.name, std::to_string(task.count), figure_text(task.flops / 1e6), task.label});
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
