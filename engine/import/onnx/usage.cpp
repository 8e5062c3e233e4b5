#include "engine/import/onnx/usage.h"

#include <ranges>

#include "engine/import/onnx/converters.h"

namespace runnel::onnx_import {
namespace {

std::set<std::string> outer_names_read_by(const onnx::GraphProto& graph) {
  std::set<std::string> names;
  for (const onnx::ValueInfoProto& output : graph.output()) names.insert(output.name());
  for (const onnx::NodeProto& node : graph.node()) {
    for (const std::string& name : names_read_by(node)) names.insert(name);
  }
  for (const onnx::NodeProto& node : graph.node()) {
    for (const std::string& name : node.output()) names.erase(name);
  }
  for (const onnx::ValueInfoProto& input : graph.input()) names.erase(input.name());
  for (const onnx::TensorProto& tensor : graph.initializer()) names.erase(tensor.name());
  for (const onnx::SparseTensorProto& tensor : graph.sparse_initializer())
    names.erase(tensor.values().name());
  return names;
}

bool works_element_by_element(const onnx::NodeProto& node) {
  static const ConverterTable arithmetic = arithmetic_converters();
  return arithmetic.contains(node.op_type()) || node.op_type() == "Identity";
}

/// Whether each element of the result is one of an operand's.
bool picks_elements(const onnx::NodeProto& node) {
  static const std::set<std::string> types{"Concat",    "Expand",   "Flatten", "Gather",    "GatherElements",
                                           "GatherND",  "Identity", "Pad",     "ReduceMax", "ReduceMin",
                                           "Reshape",   "Slice",    "Split",   "Squeeze",   "Tile",
                                           "Transpose", "Unsqueeze"};
  return types.contains(node.op_type());
}

/// Whether the result can jump when an operand moves by one rounding.
bool is_test(const onnx::NodeProto& node) {
  static const std::set<std::string> types{
      "ArgMax", "ArgMin", "Ceil", "Equal",       "Floor", "Greater", "GreaterOrEqual", "Hardmax",
      "IsInf",  "IsNaN",  "Less", "LessOrEqual", "Mod",   "Round",   "Sign",           "TopK"};
  const auto names_no_float = [](const onnx::AttributeProto& attribute) {
    return attribute.name() == "to" &&
           !is_floating(type_with_onnx_code(attribute.i()).value_or(DataType::Float32));
  };
  return types.contains(node.op_type()) ||
         (node.op_type() == "Cast" && std::ranges::any_of(node.attribute(), names_no_float));
}

void collect_nodes(const onnx::GraphProto& graph, std::vector<const onnx::NodeProto*>& nodes) {
  for (const onnx::NodeProto& node : graph.node()) {
    nodes.push_back(&node);
    for (const onnx::AttributeProto& attribute : node.attribute()) {
      if (attribute.has_g()) collect_nodes(attribute.g(), nodes);
    }
  }
}

}  // namespace

std::vector<std::string> names_read_by(const onnx::NodeProto& node) {
  std::vector<std::string> names(node.input().begin(), node.input().end());
  for (const onnx::AttributeProto& attribute : node.attribute()) {
    if (!attribute.has_g()) continue;
    for (const std::string& name : outer_names_read_by(attribute.g())) names.push_back(name);
  }
  return names;
}

// From the outputs backward, a value keeps only the sides that all its readers have in common.
std::map<std::string, std::set<Side>> sides_taken(const onnx::GraphProto& graph,
                                                  const std::vector<const onnx::NodeProto*>& order) {
  std::map<std::string, std::set<Side>> taken;
  for (const onnx::ValueInfoProto& output : graph.output()) taken[output.name()] = {};
  const auto is_used = [&](const std::string& name) { return !name.empty() && taken.contains(name); };
  for (const onnx::NodeProto* node : std::views::reverse(order)) {
    const bool reads_elements = node->op_type() != "Shape" && node->op_type() != "Size";
    if (!reads_elements || std::ranges::none_of(node->output(), is_used)) continue;
    const std::vector<std::string> inputs = names_read_by(*node);
    for (size_t position = 0; position < inputs.size(); ++position) {
      std::set<Side> sides;
      if (node->output_size() == 1 && works_element_by_element(*node)) sides = taken.at(node->output(0));
      if (node->op_type() == "Where" && position > 0) sides.insert({inputs.front(), position == 1});
      std::erase_if(taken.try_emplace(inputs[position], sides).first->second,
                    [&](const Side& side) { return !sides.contains(side); });
    }
  }
  return taken;
}

std::set<std::string> tested_values(const onnx::GraphProto& graph) {
  static const ConverterTable functions = function_converters();
  std::vector<const onnx::NodeProto*> nodes;
  collect_nodes(graph, nodes);
  std::map<std::string, const onnx::NodeProto*> makers;
  for (const onnx::NodeProto* node : nodes) {
    for (const std::string& output : node->output()) makers[output] = node;
  }
  std::vector<const onnx::NodeProto*> waiting;
  std::ranges::copy_if(nodes, std::back_inserter(waiting), [](const auto* node) { return is_test(*node); });
  std::set<const onnx::NodeProto*> seen(waiting.begin(), waiting.end());
  std::set<std::string> tested;
  while (!waiting.empty()) {
    const onnx::NodeProto& reader = *waiting.back();
    waiting.pop_back();
    for (const std::string& input : reader.input()) {
      if (input.empty() || !makers.contains(input)) continue;
      const onnx::NodeProto* maker = makers.at(input);
      // No rounding makes a NaN, though it may make an infinity that a later step turns into one.
      if (reader.op_type() != "IsNaN" && !picks_elements(*maker)) tested.insert(input);
      const bool passes_on =
          picks_elements(*maker) || works_element_by_element(*maker) || functions.contains(maker->op_type());
      if (passes_on && seen.insert(maker).second) waiting.push_back(maker);
    }
  }
  return tested;
}

}  // namespace runnel::onnx_import
