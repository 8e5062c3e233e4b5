#include "engine/import/onnx/graph_converter.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "engine/import/onnx/tensors.h"
#include "engine/support/front_end.h"
#include "engine/support/text.h"

namespace runnel::onnx_import {
namespace {

/// The sides that the node's results take; nothing if no output depends on them.
std::optional<std::set<Side>> sides_of(const onnx::NodeProto& node,
                                       const std::map<std::string, std::set<Side>>& taken) {
  for (const std::string& output : node.output()) {
    if (taken.contains(output)) return node.output_size() == 1 ? taken.at(output) : std::set<Side>{};
  }
  return {};
}

}  // namespace

std::optional<int64_t> opset_of(const onnx::ModelProto& model, const std::string& domain) {
  for (const onnx::OperatorSetIdProto& entry : model.opset_import()) {
    if (entry.domain() == domain || (is_standard(entry.domain()) && is_standard(domain)))
      return entry.version();
  }
  return {};
}

GraphConverter::GraphConverter(Scope& scope, const GivenInputs& given)
    : scope_(scope), given_(given), tested_(tested_values(scope.model->graph())) {
  scope_.convert_branch = [this](const onnx::GraphProto& branch) { return convert_branch(branch); };
}

std::set<std::string> GraphConverter::add_constants(const onnx::GraphProto& graph) {
  for (const onnx::NodeProto& node : graph.node()) {
    for (const std::string& input : names_read_by(node)) ++scope_.uses[input];
  }
  for (const onnx::ValueInfoProto& output : graph.output()) ++scope_.uses[output.name()];

  const auto add = [&](GraphValue value) {
    if (std::optional<Constant> replacement = given_.elements_for(value))
      value.constant = std::move(replacement);
    value.is_own = true;
    scope_.values[value.name] = scope_.graph.add_value(value);
  };
  std::set<std::string> names;
  for (const onnx::TensorProto& tensor : graph.initializer()) {
    if (scope_.uses.contains(tensor.name())) add(constant_value({scope_.model, &tensor}, scope_.path));
    names.insert(tensor.name());
  }
  for (const onnx::SparseTensorProto& tensor : graph.sparse_initializer()) {
    add(constant_value(tensor, scope_.path));
    names.insert(tensor.values().name());
  }
  return names;
}

// Models compute both sides of a Where everywhere, and rely on it to drop what is undefined, such as the
// integer of an infinity. So an integer's check applies only to the elements that are used.
void GraphConverter::convert_nodes(const onnx::GraphProto& graph, const std::set<std::string>& sources) {
  const std::vector<const onnx::NodeProto*> order = running_order(graph, sources);
  const std::map<std::string, std::set<Side>> taken = sides_taken(graph, order);
  std::vector<WaitingCheck> waiting;
  for (const onnx::NodeProto* node : order) {
    const std::optional<std::set<Side>> sides = sides_of(*node, taken);
    try {
      for (const RangeCheck& check : convert(*node)) {
        const Edge value{&scope_.graph, check.value};
        if (sides && sides->empty()) {
          require_range(value, check.low, check.high, check.what);
        } else if (sides && !(value.is_constant() && check.holds_for(value.values()))) {
          waiting.push_back({check, *sides});
        }
      }
    } catch (const NotConstant&) {
      throw;
    } catch (const InputError& error) {
      const bool varies = dynamic_cast<const SizeVaries*>(&error) != nullptr;
      add_fault(*node, (varies ? "its shapes cannot be followed over a range, since " : "") +
                           std::string(error.what()));
      for (const std::string& output : node->output()) scope_.values.erase(output);
    }
  }
  for (size_t at = 0; faults_.empty() && at < waiting.size(); ++at) require_where_used(waiting[at]);
}

void GraphConverter::require_where_used(const WaitingCheck& waiting) {
  Edge used = {&scope_.graph, waiting.check.value};
  for (const Side& side : waiting.sides) {
    used = map("used", {used, {&scope_.graph, scope_.values.at(side.condition)}},
               [&](const Values& v) { return side.when ? select(v[1], v[0], 0) : select(v[1], 0, v[0]); });
  }
  require_range(used, waiting.check.low, waiting.check.high, waiting.check.what);
}

void GraphConverter::look_for_unknown_operators(const onnx::GraphProto& graph) {
  faults_.clear();
  fault_counts_.clear();
  for (const onnx::NodeProto& node : graph.node()) converter_for(node);
}

void GraphConverter::throw_if_any_fault() const {
  if (faults_.size() == 1) throw InputError(faults_.front());
  if (faults_.empty()) return;
  std::multimap<int, std::string, std::greater<>> kinds;
  for (const auto& [kind, count] : fault_counts_) kinds.emplace(count, kind);
  std::string summary;
  for (const auto& [count, kind] : kinds) summary += fmt::format("\n  {} x {}", count, kind);
  throw InputError(fmt::format("{} nodes cannot be imported:{}\n\nThe nodes are:\n  {}", faults_.size(),
                               summary, fmt::join(faults_, "\n  ")));
}

void GraphConverter::add_fault(const onnx::NodeProto& node, const std::string& reason) {
  const std::optional<int64_t> opset = opset_of(*scope_.model, node.domain());
  faults_.push_back(fmt::format("{} ({}opset {}): {}", NodeReader(node, scope_).title(),
                                is_standard(node.domain()) ? "" : node.domain() + " ",
                                opset ? std::to_string(*opset) : "not named", reason));
  // Other reasons name the node's own tensors, and would each take a line.
  const bool is_general = reason.find('\'') == std::string::npos;
  ++fault_counts_[printable(node.op_type()) + ": " + (is_general ? reason : "a form that is not supported")];
}

const Converter* GraphConverter::converter_for(const onnx::NodeProto& node) {
  const std::string name = is_standard(node.domain()) ? node.op_type() : node.domain() + "." + node.op_type();
  const auto found = converters().find(name);
  const bool known = found != converters().end();
  if (known && (!is_standard(node.domain()) || scope_.opset >= oldest_opset(name))) return &found->second;
  add_fault(node,
            known ? fmt::format("the operator is supported from opset {} on", oldest_opset(node.op_type()))
                  : "unsupported operator");
  return nullptr;
}

std::vector<RangeCheck> GraphConverter::convert(const onnx::NodeProto& proto) {
  const Converter* converter = converter_for(proto);
  const auto is_ready = [&](const std::string& input) {
    return input.empty() || scope_.values.contains(input);
  };
  if (converter == nullptr || !std::ranges::all_of(names_read_by(proto), is_ready)) return {};

  NodeReader node(proto, scope_);
  const ValueId first_new = scope_.graph.values.size();
  const size_t first_kernel = scope_.graph.nodes.size();
  Edges outputs;
  try {
    outputs = (*converter)(node);
  } catch (const NotConstant& error) {
    const auto is_given = [&](const std::string& input) { return given_.find(input) != nullptr; };
    if (!error.inputs.empty() && std::ranges::all_of(error.inputs, is_given)) throw;
    throw InputError(fmt::format(
        "{}; only {} for {}, can make it one", error.what(),
        worded({.command_line = "`run`, with --input", .window = "a run outside the window, with a tensor"}),
        fmt::join(error.inputs, " and ")));
  }
  node.refuse_unread();
  for (int o = 0; o < std::min<int64_t>(node.output_count(), std::ssize(outputs)); ++o)
    outputs[o] = settled(outputs[o], tested_.contains(proto.output(o)));
  for (Node& kernel : std::span(scope_.graph.nodes).subspan(first_kernel)) {
    if (!kernel.caption.nodes.empty()) continue;  // A branch has named its own.
    kernel.caption.nodes = {printable(node.name())};
    kernel.caption.module = printable(module_of(proto));
  }
  for (int o = 0; o < node.output_count(); ++o) {
    if (!node.wants_output(o)) continue;
    if (o >= std::ssize(outputs)) {
      throw InputError(fmt::format("its output {}, '{}', is not supported", o, proto.output(o)));
    }
    scope_.values[proto.output(o)] = outputs[o].id;
    if (outputs[o].id >= first_new) scope_.graph.values[outputs[o].id].name = proto.output(o);
  }
  return node.checks();
}

// A branch sees the names around it, and its own end with it.
Edges GraphConverter::convert_branch(const onnx::GraphProto& branch) {
  const std::map<std::string, ValueId> outer_values = scope_.values;
  const std::map<std::string, Rescale> outer_layers = std::exchange(scope_.rescalable, {});
  std::set<std::string> sources = add_constants(branch);
  for (const auto& [name, value] : outer_values) sources.insert(name);
  convert_nodes(branch, sources);

  Edges outputs;
  for (const onnx::ValueInfoProto& output : branch.output()) {
    if (scope_.values.contains(output.name()))
      outputs.push_back({&scope_.graph, scope_.values.at(output.name())});
  }
  scope_.values = outer_values;
  scope_.rescalable = outer_layers;
  if (std::ssize(outputs) < branch.output_size())
    throw InputError("the branch that it takes cannot be imported");
  return outputs;
}

}  // namespace runnel::onnx_import
