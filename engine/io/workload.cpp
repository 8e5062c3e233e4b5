#include "engine/io/workload.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>

#include "engine/graph/rounding.h"
#include "engine/import/operator_string.h"
#include "engine/import/text/expression_file.h"
#include "engine/io/onnx_forms.h"
#include "engine/support/files.h"
#include "engine/support/front_end.h"
#include "engine/support/text.h"

namespace runnel {
namespace {

bool is_operator(const Workload& workload) {
  std::error_code error;
  return !std::filesystem::is_regular_file(workload.text, error) && looks_like_operator(workload.text);
}

bool is_example_network(const Workload& workload) {
  std::error_code error;
  return !std::filesystem::is_regular_file(workload.text, error) &&
         as_keyword(workload.text) == kExampleNetwork;
}

Graph load_example_network(const Workload& workload, GivenInputs& given) {
  if (!workload.dimensions.empty())
    throw InputError("the example network has no symbolic dimensions to bind");
  const MemoryFile file(example_network_onnx());
  Graph graph = import_onnx(file.path(), {}, given);
  for (GraphValue& value : graph.values) {
    value.is_seeded = value.name.ends_with(".weight") && given.find(value.name) == nullptr;
  }
  return graph;
}

/// An ONNX file has control characters among its first bytes, and text has none.
bool is_text(const std::filesystem::path& path) {
  std::array<char, 64> start{};
  const ssize_t count = read(open_to_read(path).get(), start.data(), start.size());
  const std::string_view bytes(start.data(), static_cast<size_t>(std::max<ssize_t>(count, 0)));
  if (bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF")) {
    throw InputError(fmt::format("'{}' is UTF-16; save it as UTF-8", path.string()));
  }
  return path.extension() != ".onnx" && std::ranges::none_of(bytes, [](unsigned char byte) {
           return byte < ' ' && std::isspace(byte) == 0;
         });
}

Graph read_graph(const Workload& workload, GivenInputs& given) {
  if (workload.text.find_first_not_of(" \t") == std::string::npos) {
    throw InputError("no workload is given: name an ONNX model, an expression file or an operator");
  }
  if (is_example_network(workload)) return load_example_network(workload, given);
  if (is_operator(workload)) return parse_operator(workload.text, given, workload.dimensions);
  if (!is_text(workload.text)) return import_onnx(workload.text, workload.dimensions, given);
  try {
    return parse_expressions(read_file(workload.text), workload.dimensions, given);
  } catch (const InputError& error) {
    throw InputError(fmt::format("{}: {}", workload.text, error.what()));
  }
}

}  // namespace

Graph load_graph(const Workload& workload, GivenInputs& given) {
  Graph graph = read_graph(workload, given);
  graph.precision = workload.chosen_precision();
  if (workload.choice && workload.choice->weights == weights_fingerprint(graph))
    graph.choice = workload.choice;
  for (const GraphValue& value : graph.values) {
    for (const Size& size : value.shape) collect_sizes(size, graph.sizes);
  }
  for (const Node& node : graph.nodes) graph.sizes.merge(node.computation.sizes());
  TypicalSizes typical = workload.typical;
  for (const auto& [name, values] : workload.inherited_typical) {
    const auto range = graph.sizes.find(name);
    if (range != graph.sizes.end() && std::ranges::min(values) >= range->second.low &&
        std::ranges::max(values) <= range->second.high)
      typical.emplace(name, values);
  }
  graph.typical = typical_points(graph.sizes, typical);
  return graph;
}

std::string choice_notice(const Workload& workload, const Graph& graph, const Target& target) {
  if (!workload.choice || workload.choice->taken == 0) return {};
  const std::string again = worded(
      {.command_line = fmt::format("tune with --tolerance {} and --samples DIR", workload.choice->tolerance),
       .window = "resume with a tolerance and samples under Accuracy"});
  if (!graph.choice) {
    return fmt::format(
        "The session's tolerance was judged for other weights, so all products stay exact. To judge "
        "it for these, {}.",
        again);
  }
  std::set<std::string> lacking;
  for (const auto& [product, method] : graph.choice->methods()) {
    const Rounding* row = rounding_named(method);
    if (row == nullptr || !row->serves(target)) lacking.insert(method);
  }
  if (lacking.empty()) return {};
  return fmt::format(
      "This device lacks {}, so those products stay exact. To judge the tolerance for it, {} in a new "
      "session.",
      fmt::join(lacking, " and "), again);
}

std::string file_of(const Workload& workload) {
  return is_operator(workload) || is_example_network(workload)
             ? ""
             : std::filesystem::absolute(workload.text).string();
}

bool is_onnx_file(const Workload& workload) { return !file_of(workload).empty() && !is_text(workload.text); }

Partition load_workload(const Workload& workload, const Target& target) {
  GivenInputs none;
  return load_workload(workload, target, none);
}

Partition load_workload(const Workload& workload, const Target& target, GivenInputs& given) {
  return partition(load_graph(workload, given), target);
}

std::vector<std::string> open_dimensions(const Workload& workload) {
  if (file_of(workload).empty()) return {};
  GivenInputs given;
  try {
    load_graph(workload, given);
  } catch (const InputError&) {
    return given.missing_sizes();  // Any other fault shows when it is loaded in earnest.
  }
  return {};
}

std::filesystem::path onnx_file_of(const Workload& workload, GivenInputs& given,
                                   const std::filesystem::path& folder) {
  if (is_onnx_file(workload)) return workload.text;
  if (!file_of(workload).empty()) {
    throw InputError(fmt::format("'{}' is an expression file, which ONNX Runtime cannot run", workload.text));
  }
  std::filesystem::path file = folder / "model.onnx";
  write_file(file, is_operator(workload) ? operator_onnx(workload.text, given, workload.dimensions)
                                         : example_network_onnx());
  return file;
}

const std::vector<Example>& examples() {
  static const std::vector<Example> list{
      {"ResNet-18, a whole network with made-up weights", kExampleNetwork},
      {"Dense layer of BERT", "dense:m=128,n=768,k=768"},
      {"Dense layer of ViT, with a prime size", "dense:m=197,n=768,k=3072"},
      {"3x3 convolution of ResNet-50", "conv2d:n=1,c=64,h=56,w=56,k=64,r=3,stride=1,pad=1"},
      {"Depthwise convolution of MobileNet",
       "conv2d:n=1,c=144,h=56,w=56,k=144,r=3,stride=1,pad=1,groups=144"},
      {"Attention scores", "matmul:b=12,m=128,n=128,k=64"},
      {"Softmax", "softmax:m=1536,n=128"},
  };
  return list;
}

}  // namespace runnel
