#include "sessions/model_inputs.h"

#include <fmt/format.h>

#include <algorithm>

#include "engine/graph/operator_string.h"
#include "engine/support/error.h"
#include "sessions/npy.h"

namespace runnel {
namespace {

std::vector<float> read_for(const GraphValue& value, const std::string& file) {
  HostTensor tensor = read_tensor(file);
  if (tensor.shape != value.shape) {
    throw InputError(fmt::format("'{}' has shape {}, but '{}' needs {}", file, shape_text(tensor.shape),
                                 value.name, shape_text(value.shape)));
  }
  return std::move(tensor.values);
}

std::string input_names(const Graph& graph) {
  std::vector<std::string> names(graph.inputs.size());
  std::ranges::transform(graph.inputs, names.begin(),
                         [&](ValueId input) { return graph.values[input].name; });
  return fmt::format("{}", fmt::join(names, ", "));
}

void bind_named(Graph& graph, const std::string& name, const std::string& file,
                std::vector<std::vector<float>>& inputs) {
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (graph.values[graph.inputs[i]].name != name) continue;
    if (!inputs[i].empty()) throw InputError(fmt::format("input '{}' is given twice", name));
    inputs[i] = read_for(graph.values[graph.inputs[i]], file);
    return;
  }
  const auto constant = std::ranges::find_if(
      graph.values, [&](const GraphValue& value) { return value.data && value.name == name; });
  if (constant == graph.values.end()) {
    throw InputError(fmt::format("the model has no input '{}'; it has {}", name, input_names(graph)));
  }
  constant->data = [values = read_for(*constant, file)] { return values; };
}

}  // namespace

std::vector<std::vector<float>> gather_inputs(Graph& graph, const std::vector<std::string>& items) {
  std::vector<std::vector<float>> inputs(graph.inputs.size());
  std::vector<std::string> unnamed;
  for (const std::string& item : items) {
    const size_t equals = item.find('=');
    std::error_code error;
    if (equals == std::string::npos || std::filesystem::exists(item, error)) {
      unnamed.push_back(item);
    } else {
      bind_named(graph, item.substr(0, equals), item.substr(equals + 1), inputs);
    }
  }
  const bool none_given = unnamed.empty() && std::ranges::all_of(inputs, &std::vector<float>::empty);
  auto next = unnamed.begin();
  for (size_t i = 0; i < inputs.size(); ++i) {
    const GraphValue& value = graph.values[graph.inputs[i]];
    if (!inputs[i].empty()) continue;
    if (!none_given && next == unnamed.end()) {
      throw InputError(
          fmt::format("input '{}' is missing; the model has {}", value.name, input_names(graph)));
    }
    inputs[i] = none_given ? seeded_values(element_count(value.shape), i) : read_for(value, *next++);
  }
  if (next != unnamed.end()) {
    throw InputError(fmt::format("'{}' is one input too many; the model has {}", *next, input_names(graph)));
  }
  return inputs;
}

}  // namespace runnel
