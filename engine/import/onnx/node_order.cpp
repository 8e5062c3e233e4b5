#include <fmt/format.h>

#include <map>

#include "engine/import/onnx/graph_converter.h"
#include "engine/import/onnx/usage.h"
#include "engine/support/error.h"

namespace runnel::onnx_import {
namespace {

std::map<std::string, int> producers_of(const onnx::GraphProto& graph, const std::set<std::string>& sources) {
  std::map<std::string, int> producers;
  for (int n = 0; n < graph.node_size(); ++n) {
    for (const std::string& output : graph.node(n).output()) {
      if (!output.empty() && (sources.contains(output) || !producers.emplace(output, n).second)) {
        throw InputError(fmt::format("'{}' is defined twice", output));
      }
    }
  }
  for (const onnx::ValueInfoProto& output : graph.output()) {
    if (!sources.contains(output.name()) && !producers.contains(output.name())) {
      throw InputError(fmt::format("nothing defines the output '{}'", output.name()));
    }
  }
  return producers;
}

}  // namespace

// A depth-first search with a stack of its own, since models can be thousands of nodes deep.
std::vector<const onnx::NodeProto*> running_order(const onnx::GraphProto& graph,
                                                  const std::set<std::string>& sources) {
  enum class Visit : uint8_t { None, Open, Done };
  const std::map<std::string, int> producers = producers_of(graph, sources);
  std::vector<Visit> visits(static_cast<size_t>(graph.node_size()));
  std::vector<std::vector<std::string>> inputs;
  for (const onnx::NodeProto& node : graph.node()) inputs.push_back(names_read_by(node));
  std::vector<const onnx::NodeProto*> order;
  for (int root = 0; root < graph.node_size(); ++root) {
    std::vector<std::pair<int, int>> path;  // Nodes, each with its next input.
    if (visits[root] == Visit::None) path.emplace_back(root, 0);
    while (!path.empty()) {
      const int current = path.back().first;
      const onnx::NodeProto& node = graph.node(current);
      visits[current] = Visit::Open;
      if (path.back().second == std::ssize(inputs[current])) {
        visits[current] = Visit::Done;
        order.push_back(&node);
        path.pop_back();
        continue;
      }
      const std::string& input = inputs[current][path.back().second++];
      if (input.empty() || sources.contains(input)) continue;
      if (!producers.contains(input)) {
        throw InputError(
            fmt::format("{} node '{}': nothing defines its input '{}'", node.op_type(), node.name(), input));
      }
      const int producer = producers.at(input);
      if (visits[producer] == Visit::Open) {
        throw InputError(fmt::format("the graph has a cycle: '{}' depends on itself", input));
      }
      if (visits[producer] == Visit::None) path.emplace_back(producer, 0);
    }
  }
  return order;
}

}  // namespace runnel::onnx_import
