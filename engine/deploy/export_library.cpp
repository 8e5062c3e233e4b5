#include "engine/deploy/export_library.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cstring>
#include <fstream>
#include <iterator>
#include <nlohmann/json.hpp>
#include <regex>
#include <sstream>

#include "engine/backend/backend.h"
#include "engine/deploy/library_folder.h"
#include "engine/deploy/plan_source.h"
#include "engine/formula/print.h"
#include "engine/runtime/c/checksum.h"
#include "engine/support/draft_folder.h"
#include "engine/support/front_end.h"
#include "engine/support/hash.h"
#include "engine/support/process.h"

namespace runnel {
namespace fs = std::filesystem;
namespace {

using Json = nlohmann::ordered_json;

void check_name(const std::string& name) {
  static const std::set<std::string> taken{"pool", "device", "plan", "example", "kernels"};
  if (!std::regex_match(name, std::regex("[a-z][a-z0-9_]{0,63}")) || taken.contains(name)) {
    throw InputError(fmt::format(
        "'{}' cannot name a library: use small letters, digits and _, start with a letter, and avoid {}",
        name, fmt::join(taken, ", ")));
  }
}

/// One of the C files that travel inside the program, with Runnel's own includes pasted in, each once. A
/// header brings its source along.
std::string pasted_together(const std::string& file, const std::string& kind, std::set<std::string>& pasted) {
  static const std::map<std::string, std::string_view> templates{
#include "library_templates.inc"
  };
  if (!templates.contains(file) || !pasted.insert(file).second) return {};
  std::istringstream lines{std::string(templates.at(file))};
  std::string text;
  for (std::string line; std::getline(lines, line);) {
    if (const size_t at = line.find("_KIND"); at != std::string::npos) line.replace(at + 1, 4, kind);
    const fs::path included = line.starts_with("#include \"engine/") ? line.substr(0, line.size() - 1) : "";
    text += included.empty() ? line + "\n" : pasted_together(included.filename(), kind, pasted);
    if (included.extension() == ".h" && included.stem() != "model")
      text += pasted_together(included.stem().string() + ".c", kind, pasted);
  }
  return text;
}

/// A source file of the library, with `name` in place of "model" in its C names and file names.
std::string from_template(const std::string& file, const std::string& name, const Target& target) {
  std::set<std::string> pasted;
  if (file != "model.h") pasted.insert("model.h");  // It is a file of its own.
  const std::string whole = pasted_together(file, target.kind_name(), pasted);
  std::string capitals = name;
  std::ranges::transform(name, capitals.begin(), [](unsigned char letter) { return std::toupper(letter); });
  static const std::regex in_names_and_files(R"(model(?=_|\.[A-Za-z]))"), in_constants("MODEL(?=_)");
  return std::regex_replace(std::regex_replace(whole, in_names_and_files, name), in_constants, capitals);
}

WeightsSeal write_weights(const ModelPlan& plan, const fs::path& path) {
  const auto header = [](uint64_t hash) { return fmt::format("{}1, {:016x}\n", kLibraryWeightsStart, hash); };
  std::ofstream file(path, std::ios::binary);
  file << header(0);
  uint64_t hash = 0;
  std::vector<uint64_t> checksums;
  for (const Constant& constant : plan.values) {
    const std::string bytes = constant.tensor().bytes;
    hash = hash_combine(hash, std::hash<std::string_view>{}(bytes));
    checksums.push_back(checksum_of(bytes.data(), bytes.size()));
    file << bytes;
  }
  file.seekp(0) << header(hash) << std::flush;
  if (!file) throw_errno(fmt::format("cannot write '{}'", path.string()));
  return {header(hash), std::move(checksums)};
}

Json tensors_json(const Graph& graph, const std::vector<ValueId>& values) {
  Json list = Json::array();
  for (const ValueId id : values) {
    const GraphValue& value = graph.values[id];
    list.push_back({{"name", value.name},
                    {"type", facts_of(value.type).name},
                    {"shape", numbers_in(at_sizes(value.shape, largest_of(graph.sizes)))}});
    for (size_t d = 0; varies(value.shape) && d < value.shape.size(); ++d)
      list.back()["formulas"].push_back(to_string(value.shape[d].formula()));
    if (graph.cache_of(id) != nullptr) list.back()["cache"] = true;
  }
  return list;
}

void build(const DraftFolder& draft, const std::string& name, const LibraryCode& code) {
  const std::string& compiler = code.compiler;
  std::vector<std::string> objects;
  for (const std::string& source : {name + ".c", code.file}) {
    if (source == code.file && !code.binary.empty()) continue;
    objects.push_back(draft / (source + ".o"));
    run_tool({compiler, "-pipe", "-std=gnu11", "-O2", "-fPIC", "-iquote", draft / "", "-c",
              draft / ("src/" + source), "-o", objects.back()});
  }
  const MemoryFile exported(fmt::format("{{ global: {}_*; local: *; }};", name));
  const std::string stem = "lib" + name;
  for (std::vector<std::string> command :
       {std::vector<std::string>{code.archiver, "rcsD", draft / (stem + ".a")},
        {compiler, "-shared", "-pthread", "-Wl,-soname," + stem + ".so",
         "-Wl,--version-script," + exported.path(), "-o", draft / (stem + ".so")}}) {
    command.insert(command.end(), objects.begin(), objects.end());
    if (command.front() == compiler) command.emplace_back("-ldl");
    run_tool(command);
  }
  for (const std::string& object : objects) fs::remove(object);
}

/// The newest version that any of a shared library's symbols asks for. Their names lie in its string table.
std::string glibc_needed_by(const fs::path& library) {
  const std::string bytes = read_file(library);
  const std::string mark = '\0' + std::string("GLIBC_");
  std::string newest;
  for (size_t at = bytes.find(mark); at != std::string::npos; at = bytes.find(mark, at + 1)) {
    const char* version = &bytes[at + mark.size()];
    if (version[0] >= '0' && version[0] <= '9' && strverscmp(version, newest.c_str()) > 0) newest = version;
  }
  return newest;
}

Json needs_json(const Target& target, const LibraryCode& code, const fs::path& library) {
  Json needs;
  if (target.kind == DeviceKind::Cuda) {
    needs["architecture"] = fmt::format("sm_{}", target.gpu.architecture);
  } else {
    std::istringstream words(code.needs);
    const std::set<std::string> named(std::istream_iterator<std::string>(words), {});
    needs = {{"instruction_set", target.cpu.isa}, {"extensions", Json::array()}};
    for (const std::string& extension : target.cpu.extensions) {
      if (named.contains(extension)) needs["extensions"].push_back(extension);
    }
  }
  needs["glibc"] = glibc_needed_by(library);
  return needs;
}

}  // namespace

std::string seeded_weights_warning(const Graph& graph) {
  constexpr size_t kMaxNamed = 4;
  const std::vector<std::string> names = graph.seeded_constants();
  if (names.empty()) return {};
  const std::span named = std::span(names).first(std::min(names.size(), kMaxNamed));
  const std::string how =
      worded({.command_line = fmt::format("run `runnel export` with --input {}=FILE", names.front()),
              .window = fmt::format("export it again with {}=FILE under Weights", names.front())});
  return fmt::format(
      "The library holds random numbers in place of the weights '{}'{}. To ship yours, {}.",
      fmt::join(named, "', '"),
      named.size() < names.size() ? fmt::format(" and {} more", names.size() - named.size()) : "", how);
}

nlohmann::ordered_json schedules_json(const std::vector<Task>& tasks,
                                      const std::vector<AppliedSchedule>& schedules) {
  static const std::map<Tuning, std::string> words{
      {Tuning::DefaultOnly, "default_only"}, {Tuning::NoGain, "no_gain"}, {Tuning::Improved, "improved"}};
  Json json{{"tuned_kernels", 0},   {"default_kernels", 0},      {"improved_kernels", 0},
            {"no_gain_kernels", 0}, {"default_only_kernels", 0}, {"tasks", Json::array()}};
  const auto count = [&](const std::string& word, int kernels) {
    json[word + "_kernels"] = json[word + "_kernels"].get<int>() + kernels;
  };
  for (size_t t = 0; t < tasks.size(); ++t) {
    const Task& task = tasks[t];
    const bool tuned = schedules[t].why_default.empty();
    count(tuned ? "tuned" : "default", task.count);
    if (tuned) count(words.at(schedules[t].tuning), task.count);
    json["tasks"].push_back({{"name", task.name},
                             {"key", task.key},
                             {"count", task.count},
                             {"flops", task.flops},
                             {"tuned", tuned},
                             {"tuning", tuned ? words.at(schedules[t].tuning) : "none"}});
    if (task.has_range()) json["tasks"].back()["parts"] = 1 + schedules[t].other_parts.size();
    if (!tuned) json["tasks"].back()["why_default"] = schedules[t].why_default;
    if (!schedules[t].why_adapted.empty()) json["tasks"].back()["why_adapted"] = schedules[t].why_adapted;
  }
  return json;
}

std::string kernel_counts_text(const nlohmann::ordered_json& schedules) {
  std::string text = fmt::format(
      "{} of {} kernels have a faster schedule than the default", schedules.at("improved_kernels").get<int>(),
      schedules.at("tuned_kernels").get<int>() + schedules.at("default_kernels").get<int>());
  for (const auto& [field, state] : {std::pair{"no_gain_kernels", "searched without a gain"},
                                     {"default_only_kernels", "timed with the default only"},
                                     {"default_kernels", "not measured"}}) {
    if (schedules.at(field) > 0) text += fmt::format("; {} {}", schedules.at(field).get<int>(), state);
  }
  return text;
}

nlohmann::ordered_json accuracy_json(const Graph& graph) {
  Json json{{"numbers", narrowest_numbers(graph)}};
  if (graph.choice)
    json.update({{"tolerance", graph.choice->tolerance}, {"held_out_error", graph.choice->held_out_error()}});
  return json;
}

nlohmann::ordered_json manifest_of(const Partition& partition, const ModelPlan& plan,
                                   const std::vector<AppliedSchedule>& schedules, const Target& target) {
  const Graph& graph = partition.graph;
  Json json{{"target", target.kind_name()},
            {"device", target.description()},
            {"inputs", tensors_json(graph, graph.inputs)},
            {"outputs", tensors_json(graph, graph.outputs)},
            {"weight_bytes", plan.space_bytes[PLAN_WEIGHTS]},
            {"seeded_constants", graph.seeded_constants()}};
  json.update(accuracy_json(graph));
  for (const auto& [size, range] : graph.sizes)
    json["sizes"].push_back({{"name", size}, {"low", range.low}, {"high", range.high}});
  if (!graph.seeded_constants().empty()) json["warning"] = seeded_weights_warning(graph);
  json.update(schedules_json(partition.tasks, schedules));
  return json;
}

std::string needs_text(const fs::path& folder) {
  const Json needs = Json::parse(read_file(folder / kLibraryManifest)).at("needs");
  std::string chip = needs.contains("architecture")
                         ? "a GPU of " + needs["architecture"].get<std::string>() + " or later"
                         : "a CPU with " + needs["instruction_set"].get<std::string>();
  for (const Json& extension : needs.value("extensions", Json::array()))
    chip += "+" + extension.get<std::string>();
  return fmt::format("It needs {}, and glibc {} or later", chip, needs["glibc"].get<std::string>());
}

void export_library(const Partition& partition, const std::vector<AppliedSchedule>& schedules,
                    const Target& target, const std::string& name, const fs::path& folder) {
  check_name(name);
  const FileHashes exported = exported_files(folder);
  check_compilable(target);
  // Every function needs a name of its own, also among other models in one program.
  const Backend& backend = backend_of(target);
  std::vector<LoopNest> nests;
  for (const LoopNest& nest : nests_of(schedules)) {
    for (Region* region : nests.emplace_back(run_passes(nest, backend.passes)).regions()) {
      region->name = fmt::format("{}_{}_{}", name, nests.size() - 1, region->name);
    }
  }

  const DraftFolder draft(folder);
  const ModelPlan plan = plan_model(partition, schedules);
  const LibraryCode code = backend.library_code(nests, target);
  write_file(draft / ("src/" + code.file), code.source);
  write_file(draft / "src/plan.h", plan_source({partition.graph, plan, nests, target, code, name,
                                                write_weights(plan, draft / (name + ".weights"))}));
  const std::map<std::string, std::string> copies{{name + ".h", "model.h"},
                                                  {"example.c", "example.c"},
                                                  {"CMakeLists.txt", "CMakeLists.txt.in"},
                                                  {"src/" + name + ".c", "model.c"}};
  for (const auto& [file, source] : copies) write_file(draft / file, from_template(source, name, target));
  if (!partition.graph.caches.empty())
    write_file(draft / "generate.py", from_template("generate.py", name, target));
  build(draft, name, code);

  FileHashes files = hash_files(draft / "");
  check_nothing_is_lost(folder, exported, files);
  files.insert(exported.begin(), exported.end());  // Those of an export by another name stay.
  Json manifest{{"name", name}, {"needs", needs_json(target, code, draft / ("lib" + name + ".so"))}};
  manifest.update(manifest_of(partition, plan, schedules, target));
  manifest["files"] = files;
  write_file(draft / kLibraryManifest, manifest.dump(2, ' ', false, Json::error_handler_t::replace) + "\n");
  // After a kill, each file is then either as the manifest lists it, or as the same export makes it again.
  draft.move_into_place(kLibraryManifest);
}

}  // namespace runnel
