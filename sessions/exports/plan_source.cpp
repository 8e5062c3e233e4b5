#include "sessions/exports/plan_source.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "engine/codegen/layout.h"
#include "engine/graph/memory_plan.h"

namespace runnel {
namespace {

using Rows = std::vector<std::string>;

/// Whatever could end the literal or a comment, or form a trigraph, is an octal escape.
std::string c_string(std::string_view text) {
  std::string literal = "\"";
  for (const char letter : text) {
    const bool plain =
        letter >= ' ' && letter <= '~' && std::string_view("\"\\?*").find(letter) == std::string_view::npos;
    literal += plain ? std::string(1, letter) : fmt::format("\\{:03o}", static_cast<unsigned char>(letter));
  }
  return literal + "\"";
}

/// C has no empty array, so that has one row of zeros.
std::string table(const std::string& declaration, const Rows& rows) {
  if (rows.empty()) return fmt::format("\nstatic const {}[1];\n", declaration);
  return fmt::format("\nstatic const {}[] = {{\n  {}\n}};\n", declaration, fmt::join(rows, ",\n  "));
}

std::string region_row(const ModelPlan::Region& region) {
  constexpr std::array kSpaces{"ARENA", "WEIGHTS", "STAGING"};
  return fmt::format("{{{}, {}, {}}}", kSpaces.at(region.space), region.offset, region.elements);
}

/// Appends a row for each item, and gives where those lie.
template <class Items, class Row>
std::string append(Rows& rows, const Items& items, const Row& row) {
  const size_t first = rows.size();
  for (const auto& item : items) rows.push_back(row(item));
  return fmt::format("{{{}, {}}}", first, rows.size());
}

std::string tensor_tables(const LibraryParts& parts, const std::string& role,
                          const std::vector<ValueId>& values, const std::vector<ModelPlan::Region>& regions) {
  Rows tensors;
  append(tensors, values, [&](ValueId id) {
    const GraphValue& value = parts.graph.values[id];
    const auto elements = static_cast<size_t>(element_count(value.shape));
    return fmt::format("{{{}, {}, {}, (const int64_t[]){{{}}}, {}, {}}}", c_string(value.name),
                       static_cast<int>(value.type), value.shape.size(),
                       fmt::join(value.shape.empty() ? Shape{0} : value.shape, ", "), elements,
                       elements * facts_of(value.type).bytes);
  });
  Rows places;
  append(places, regions, region_row);
  return table(fmt::format("{}_tensor {}s", parts.name, role), tensors) +
         table(fmt::format("struct region {}_regions", role), places);
}

std::string cpu_facts(const LibraryParts& parts) {
  static const std::map<std::string, Rows> features{
      {"avx2", {"avx2", "fma", "bmi2"}}, {"avx512", {"avx512vl", "avx512bw", "avx512dq", "avx512cd"}}};
  const std::string& isa = parts.target.cpu.isa;
  std::string test = "1";
  for (const std::string& feature : features.contains(isa) ? features.at(isa) : Rows{}) {
    test += fmt::format(" && __builtin_cpu_supports(\"{}\")", feature);
  }
  int64_t scratch = 0;
  std::string functions;
  for (const LoopNest& nest : parts.nests) {
    const KernelImage image = describe_kernel(nest);
    scratch = std::max(scratch, aligned_size(image.scratch_elements));
    for (const auto* launches : {&image.prepare, &image.run}) {
      for (const Launch& launch : *launches) functions += fmt::format("kernel_function {};\n", launch.symbol);
    }
  }
  return fmt::format(
      "#define INSTRUCTION_SET {}\n#define HAS_INSTRUCTION_SET {}\nenum {{ TUNED_THREADS = {}, "
      "SCRATCH_ELEMENTS = {} }};\n\n{}",
      c_string(isa), test, parts.target.cpu.threads, scratch, functions);
}

std::string byte_array(const char* name, std::string_view bytes) {
  constexpr size_t kInLine = 32;
  std::string text =
      fmt::format("\n/* kernels.cu, compiled. */\nstatic const _Alignas(16) unsigned char {}[] = {{", name);
  for (size_t at = 0; at < bytes.size(); ++at) {
    text += fmt::format("{}{},", at % kInLine == 0 ? "\n" : "", static_cast<unsigned char>(bytes[at]));
  }
  return text + "\n};\n";
}

std::string call_tables(const LibraryParts& parts) {
  Rows launches;
  Rows task_launches;
  for (const LoopNest& nest : parts.nests) {
    const KernelImage image = describe_kernel(nest);
    const auto row = [&](const Launch& launch) {
      if (!parts.target.is_gpu()) return fmt::format("{{{}, {}}}", launch.symbol, launch.tasks);
      return fmt::format("{{{}, {}, {}, {}, {}}}", c_string(launch.symbol), launch.tasks, launch.threads,
                         launch.dynamic_shared_bytes, parameters_of(nest).size());
    };
    task_launches.push_back(append(launches, image.prepare, row));
    task_launches.back() += ", " + append(launches, image.run, row);
  }
  Rows constants;
  Rows parameters;
  Rows calls;
  const auto upload_row = [](const ModelPlan::Upload& upload) { return region_row(upload.region); };
  for (const ModelPlan::Call& call : parts.plan.calls) {
    calls.push_back(fmt::format("{{{}, {}, {}}}", append(constants, call.uploads, upload_row),
                                append(parameters, call.parameters, region_row), task_launches[call.task]));
  }
  calls.push_back(fmt::format("{{{}, {{0, 0}}, {{0, 0}}, {{0, 0}}}} /* The constant outputs. */",
                              append(constants, parts.plan.result_uploads, upload_row)));
  return fmt::format("\nenum {{ CALL_COUNT = {}, LAUNCH_COUNT = {}, PARAMETER_COUNT = {} }};\n",
                     parts.plan.calls.size(), launches.size(), parameters.size()) +
         table("struct launch launches", launches) + table("struct region constants", constants) +
         table("struct region parameters", parameters) + table("struct call calls", calls);
}

}  // namespace

std::string plan_source(const LibraryParts& parts) {
  const Graph& graph = parts.graph;
  Rows checks;
  append(checks, graph.checks, [&](const RangeCheck& check) {
    return fmt::format("{{{}, {}, {}, {}}}", region_row(parts.plan.checks[checks.size()]), check.low,
                       check.high, c_string(check.what));
  });
  return fmt::format(
             "/* Where the model's tensors lie, and the kernels that it starts. Written by Runnel. */\n"
             "enum {{ INPUT_COUNT = {}, OUTPUT_COUNT = {}, CHECK_COUNT = {} }};\n"
             "static const char weights_header[] = {};\nstatic const size_t space_elements[] = {{{}}};\n",
             graph.inputs.size(), graph.outputs.size(), checks.size(), c_string(parts.weights_header),
             fmt::join(parts.plan.elements, ", ")) +
         (parts.target.is_gpu() ? "" : cpu_facts(parts)) +
         tensor_tables(parts, "input", graph.inputs, parts.plan.inputs) +
         tensor_tables(parts, "output", graph.outputs, parts.plan.outputs) +
         table("struct check checks", checks) + call_tables(parts) +
         (parts.target.is_gpu() ? byte_array("cubin", parts.cubin) + byte_array("ptx", parts.ptx) : "");
}

}  // namespace runnel
