#include "engine/deploy/plan_source.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "engine/backend/layout.h"

namespace runnel {
namespace {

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
template <class Items, class Row>
std::string table(const std::string& declaration, const Items& items, const Row& row) {
  if (items.empty()) return fmt::format("\nstatic const {}[1];\n", declaration);
  std::string text = fmt::format("\nstatic const {}[] = {{\n", declaration);
  for (const auto& item : items) text += fmt::format("  {{{}}},\n", row(item));
  return text + "};\n";
}

std::string place_row(const plan_place& place) {
  return fmt::format("{}, {}, {}, {}, {}, {}", place.space, place.offset, place.bytes, place.tensor,
                     place.live, place.shift);
}

std::string call_row(const plan_call& call) {
  std::string row;
  for (const plan_rows& rows : {call.constants, call.parameters, call.prepare, call.run})
    row += fmt::format("{{{}, {}}}, ", rows.first, rows.end);
  return row.substr(0, row.size() - 2);
}

std::string byte_array(const char* name, std::string_view bytes) {
  constexpr size_t kInLine = 32;
  std::string text = fmt::format("\nstatic const _Alignas(16) unsigned char {}[] = {{", name);
  for (size_t at = 0; at < bytes.size(); ++at)
    text += fmt::format("{}{},", at % kInLine == 0 ? "\n" : "", static_cast<unsigned char>(bytes[at]));
  return text + "\n};\n";
}

std::string checksum_table(const std::vector<uint64_t>& checksums) {
  return fmt::format("\nstatic const uint64_t weights_checksums[] = {{\n  {:#x}\n}};\n",
                     fmt::join(checksums.empty() ? std::vector<uint64_t>{0} : checksums, ",\n  "));
}

std::string size_tables(const LibraryParts& parts) {
  const ModelPlan& plan = parts.plan;
  const auto list = [](const std::vector<int>& numbers) {
    return fmt::format("{}", fmt::join(numbers.empty() ? std::vector{0} : numbers, ", "));
  };
  std::string shapes;
  for (const std::vector<int>& terms : plan.shape_terms)
    shapes += fmt::format("  (const int[]){{{}}},\n", list(terms));
  return table(parts.name + "_size named_sizes", plan.sizes,
               [](const model_size& size) {
                 return fmt::format("{}, {}, {}", c_string(size.name), size.low, size.high);
               }) +
         table("struct plan_term terms", plan.terms,
               [](const plan_term& term) { return fmt::format("{}, {}, {}", term.op, term.a, term.b); }) +
         table("struct plan_cache caches", plan.caches,
               [&](const plan_cache& cache) {
                 return list({cache.input, cache.output, cache.outer, cache.inner_bytes, cache.rows_before,
                              cache.rows_after});
               }) +
         fmt::format(
             "\nstatic const int launch_items[] = {{{}}};\n\nstatic const int* const shape_terms[] = "
             "{{\n{}}};\n",
             list(plan.launch_items), shapes);
}

std::string code_tables(const LibraryParts& parts) {
  const bool is_linked = parts.code.binary.empty();
  std::vector<Launch> launches;
  int64_t scratch_bytes = 0;
  for (const LoopNest& nest : parts.nests) {
    const KernelImage image = describe_kernel(nest);
    scratch_bytes = std::max(scratch_bytes, image.scratch_bytes);
    for (const auto* list : {&image.prepare, &image.compute})
      launches.insert(launches.end(), list->begin(), list->end());
  }
  std::string text = "\n";
  for (const Launch& launch : launches)
    text += is_linked ? fmt::format("device_function {};\n", launch.symbol) : "";
  text += table("struct device_launch launches", launches, [&](const Launch& launch) {
    return fmt::format("{}, {}, {}, {}, {}, NULL", c_string(launch.symbol),
                       is_linked ? launch.symbol : "NULL", launch.items.largest(), launch.threads,
                       launch.dynamic_shared_bytes);
  });
  if (!is_linked)
    text += byte_array("binary", parts.code.binary) + byte_array("portable", parts.code.portable);
  return text + fmt::format(
                    "\nstatic const struct device_code plan_code = {{{}, {}, (struct "
                    "device_launch*)launches, {}, NULL}};\n",
                    is_linked ? "NULL, NULL" : "binary, portable", scratch_bytes, launches.size());
}

}  // namespace

std::string plan_source(const LibraryParts& parts) {
  const ModelPlan& plan = parts.plan;
  const auto description_row = [&](ValueId id) {
    const GraphValue& value = parts.graph.values[id];
    const Shape shape = at_sizes(value.shape, largest_of(parts.graph.sizes));
    const auto elements = static_cast<size_t>(element_count(shape));
    return fmt::format("{}, {}, {}, (const int64_t[]){{{}}}, {}, {}", c_string(value.name),
                       static_cast<int>(value.type), value.shape.size(),
                       fmt::join(shape.empty() ? Shape{0} : shape, ", "), elements,
                       elements * facts_of(value.type).bytes);
  };

  const auto check_row = [](const plan_check& check) {
    return fmt::format("{{{}}}, {}, {:.17e}, {:.17e}, {}, {}, {}", place_row(check.place),
                       static_cast<int>(check.type), check.low, check.high, c_string(check.what),
                       check.low_term, check.high_term);
  };
  return fmt::format(
             "/* Where the model's tensors lie, and the kernels that it starts. Written by Runnel. */\n"
             "#define PLAN_INSTRUCTION_SET {}\n#define PLAN_RUNS_HERE {}\n#define PLAN_THREADS {}\nstatic "
             "const char weights_header[] = {};\n",
             c_string(parts.code.needs), parts.code.runs_here, parts.target.cpu.threads,
             c_string(parts.weights.header)) +
         checksum_table(parts.weights.checksums) +
         table(parts.name + "_tensor descriptions", tensors_of(parts.graph), description_row) +
         table("struct plan_place tensors", plan.tensors, place_row) +
         table("struct plan_check checks", plan.checks, check_row) +
         table("struct plan_call calls", plan.calls, call_row) +
         table("struct plan_place constants", plan.constants, place_row) +
         table("struct plan_place parameters", plan.parameters, place_row) + size_tables(parts) +
         fmt::format(
             "\nstatic const struct plan_tables plan_of_all = {{{{{}}}, {}, {}, {}, {}, {}, tensors, checks, "
             "calls, constants, parameters, {{{}, {}, named_sizes, terms}}, launch_items, {}, caches}};\n",
             fmt::join(plan.space_bytes, ", "), parts.graph.inputs.size(), plan.tensors.size(),
             plan.checks.size(), plan.calls.size(), plan.parameters.size(), plan.sizes.size(),
             plan.terms.size(), plan.caches.size()) +
         code_tables(parts);
}

}  // namespace runnel
