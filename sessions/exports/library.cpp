#include "sessions/exports/library.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <fstream>
#include <nlohmann/json.hpp>

#include "engine/codegen/codegen.h"
#include "engine/codegen/cuda/nvrtc.h"
#include "engine/codegen/cuda/source.h"
#include "engine/codegen/llvm/compile.h"
#include "engine/codegen/toolchain.h"
#include "engine/support/hash.h"
#include "engine/support/process.h"
#include "sessions/exports/draft_folder.h"
#include "sessions/exports/plan_source.h"

namespace runnel {
namespace fs = std::filesystem;
namespace {

using Json = nlohmann::ordered_json;

constexpr const char* kManifest = "export.json";

void check_name(const std::string& name) {
  static const std::set<std::string> taken{"pool",    "device",       "plan",        "example",
                                           "kernels", "taking_turns", "usable_cores"};
  const auto allowed = [](char letter) {
    return (letter >= 'a' && letter <= 'z') || (letter >= '0' && letter <= '9') || letter == '_';
  };
  if (name.empty() || name.size() > 64 || name[0] < 'a' || !std::ranges::all_of(name, allowed) ||
      taken.contains(name)) {
    throw InputError(fmt::format(
        "'{}' cannot name a library: use small letters, digits and _, start with a letter, and avoid {}",
        name, fmt::join(taken, ", ")));
  }
}

void check_destination(const fs::path& folder) {
  std::error_code error;
  if (!fs::exists(folder, error)) return;
  if (!fs::is_directory(folder, error) ||
      (!fs::is_empty(folder, error) && !fs::exists(folder / kManifest, error))) {
    throw InputError(
        fmt::format("'{}' exists, and is neither an empty folder nor an earlier export", folder.string()));
  }
}

/// A source file of the library, with `name` in place of "model" in its C names and file names.
std::string from_template(const std::string& file, const std::string& name) {
  static const std::map<std::string, std::string_view> templates{
#include "library_templates.inc"
  };
  std::string capitals = name;
  std::ranges::transform(name, capitals.begin(), [](unsigned char letter) { return std::toupper(letter); });
  const std::string_view source = templates.at(file);
  std::string text;
  for (size_t at = 0; at < source.size();) {
    const std::string_view rest = source.substr(at);
    const bool is_file = rest.starts_with("model.") && rest.size() > 6 && std::isalpha(rest[6]) != 0;
    const bool is_name = is_file || rest.starts_with("model_") || rest.starts_with("MODEL_");
    text += is_name ? (rest[0] == 'm' ? name : capitals) : std::string(1, rest[0]);
    at += is_name ? 5 : 1;
  }
  return text;
}

/// Returns the file's first line, whose hash of the content ties it to the library.
std::string write_weights(const ModelPlan& plan, const fs::path& path) {
  const auto header = [](uint64_t hash) { return fmt::format("runnel library weights 1, {:016x}\n", hash); };
  std::ofstream file(path, std::ios::binary);
  file << header(0);
  uint64_t hash = 0;
  const auto write = [&](const std::vector<ModelPlan::Upload>& uploads) {
    for (const ModelPlan::Upload& upload : uploads) {
      const std::vector<float> values = upload.constant.floats();
      const std::string_view bytes(reinterpret_cast<const char*>(values.data()),
                                   values.size() * sizeof(float));
      hash = hash_combine(hash, std::hash<std::string_view>{}(bytes));
      file << bytes;
    }
  };
  for (const ModelPlan::Call& call : plan.calls) write(call.uploads);
  write(plan.result_uploads);
  file.seekp(0) << header(hash) << std::flush;
  if (!file) throw_errno(fmt::format("cannot write '{}'", path.string()));
  return header(hash);
}

Json tensors_json(const Graph& graph, const std::vector<ValueId>& values) {
  Json list = Json::array();
  for (const ValueId id : values) {
    const GraphValue& value = graph.values[id];
    list.push_back({{"name", value.name}, {"type", facts_of(value.type).name}, {"shape", value.shape}});
  }
  return list;
}

std::string manifest(const Partition& partition, const std::vector<AppliedSchedule>& schedules,
                     const Target& target, const std::string& name) {
  const Graph& graph = partition.graph;
  Json json{{"name", name},
            {"target", target.kind_name()},
            {"device", target.description()},
            {"inputs", tensors_json(graph, graph.inputs)},
            {"outputs", tensors_json(graph, graph.outputs)},
            {"seeded_constants", graph.seeded_constants()}};
  if (!graph.seeded_constants().empty()) json["warning"] = seeded_weights_warning(graph);
  json.update(schedules_json(partition.tasks, schedules));
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

void build(const DraftFolder& draft, const std::string& name, const Target& target) {
  const bool has_assembly = !target.is_gpu();
  const std::string compiler = has_assembly ? tool_for(target.isa(), "cc") : "cc";
  const std::string archiver = has_assembly ? tool_for(target.isa(), "ar") : "ar";
  std::vector<std::string> objects;
  for (const std::string& source : {name + ".c", std::string("kernels.s")}) {
    if (source.ends_with(".s") && !has_assembly) continue;
    objects.push_back(draft / (source + ".o"));
    run_tool({compiler, "-pipe", "-std=gnu11", "-O2", "-fPIC", "-iquote", draft / "", "-c",
              draft / ("src/" + source), "-o", objects.back()});
  }
  const MemoryFile exported(fmt::format("{{ global: {}_*; local: *; }};", name));
  const std::string stem = "lib" + name;
  for (std::vector<std::string> command :
       {std::vector<std::string>{archiver, "rcsD", draft / (stem + ".a")},
        {compiler, "-shared", "-pthread", "-Wl,-soname," + stem + ".so",
         "-Wl,--version-script," + exported.path(), "-o", draft / (stem + ".so")}}) {
    command.insert(command.end(), objects.begin(), objects.end());
    if (command.front() == compiler) command.emplace_back("-ldl");
    run_tool(command);
  }
  for (const std::string& object : objects) fs::remove(object);
}

}  // namespace

std::string seeded_weights_warning(const Graph& graph) {
  const std::vector<std::string> names = graph.seeded_constants();
  if (names.empty()) return {};
  return fmt::format(
      "The library holds random numbers in place of the weights '{}'. To ship yours, run `runnel export` "
      "with --input {}=FILE.",
      fmt::join(names, "', '"), names.front());
}

Workload workload_of(const SessionHeader& header) {
  Workload workload = header.workload;
  if (header.workload_path.empty()) return workload;
  // A session that moved together with its model finds it where it was named.
  std::error_code error;
  if (std::filesystem::exists(header.workload_path, error)) workload.text = header.workload_path;
  if (std::filesystem::exists(workload.text, error)) return workload;
  throw InputError(fmt::format("the session's model, '{}', is gone; name its new place with --workload",
                               header.workload_path));
}

void export_library(const Partition& partition, const std::vector<AppliedSchedule>& schedules,
                    const Target& target, const std::string& name, const fs::path& folder) {
  check_name(name);
  check_destination(folder);
  check_compilable(target);
  // Every function needs a name of its own, also among other models in one program.
  std::vector<LoopNest> nests;
  for (const AppliedSchedule& schedule : schedules) {
    LoopNest& nest = nests.emplace_back(schedule.nest);
    for (auto* regions : {&nest.prepare, &nest.run}) {
      for (Region& region : *regions) {
        region.name = fmt::format("{}_{}_{}", name, nests.size() - 1, region.name);
      }
    }
  }
  const DraftFolder draft(folder);
  const ModelPlan plan = plan_model(partition, schedules);
  const std::string kernels = target.is_gpu() ? cuda_source(nests) : cpu_assembly(nests, target.isa());
  const Cubin cubin = target.is_gpu() ? compile_cuda(kernels, target.gpu.architecture) : Cubin{};
  write_file(draft / (target.is_gpu() ? "src/kernels.cu" : "src/kernels.s"), kernels);
  write_file(draft / "src/plan.h",
             plan_source({partition.graph, plan, nests, target, name,
                          write_weights(plan, draft / (name + ".weights")), cubin.bytes, cubin.ptx}));
  std::map<std::string, std::string> copies{{name + ".h", "model.h"},
                                            {"example.c", "example.c"},
                                            {"CMakeLists.txt", "CMakeLists.txt.in"},
                                            {"src/" + name + ".c", "model.c"},
                                            {"src/taking_turns.h", "taking_turns.h"},
                                            {"src/device.h", "device_" + target.kind_name() + ".h"}};
  for (const std::string file : {"pool.h", "pool.c", "usable_cores.h", "usable_cores.c"}) {
    if (!target.is_gpu()) copies.emplace("src/" + file, file);
  }
  for (const auto& [file, source] : copies) write_file(draft / file, from_template(source, name));
  write_file(draft / kManifest, manifest(partition, schedules, target, name));
  build(draft, name, target);
  draft.move_into_place();
}

}  // namespace runnel
