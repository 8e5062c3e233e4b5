#include <fmt/format.h>

#include "engine/import/onnx/graph_converter.h"
#include "engine/import/onnx/newer_fields.h"

namespace runnel::onnx_import {
namespace {

using Nodes = google::protobuf::RepeatedPtrField<onnx::NodeProto>;

constexpr int kNodeOverloadField = 8;
constexpr int kDefaultAttributesField = 11;
constexpr int kFunctionOverloadField = 13;
/// Functions that call each other can multiply without end.
constexpr int kMaxCallDepth = 64;
constexpr size_t kMaxInlinedBytes = size_t{1} << 28;

/// What the names of a function's body stand for in one call.
struct Call {
  std::string prefix;
  std::string path;
  std::map<std::string, std::string> names{};
  std::map<std::string, onnx::AttributeProto> attributes{};

  void rename(std::string& name) const {
    if (!name.empty()) name = names.contains(name) ? names.at(name) : prefix + name;
  }

  void apply_to(onnx::GraphProto& graph) const {
    for (auto* list : {graph.mutable_input(), graph.mutable_output()}) {
      for (onnx::ValueInfoProto& value : *list) rename(*value.mutable_name());
    }
    for (onnx::TensorProto& tensor : *graph.mutable_initializer()) rename(*tensor.mutable_name());
    for (onnx::SparseTensorProto& tensor : *graph.mutable_sparse_initializer())
      rename(*tensor.mutable_values()->mutable_name());
    for (onnx::NodeProto& node : *graph.mutable_node()) apply_to(node);
  }

  // An attribute that refers to one which the call lacks is left out.
  void apply_to(onnx::NodeProto& node) const {
    node.set_name(path + "/" + (node.name().empty() ? node.op_type() : node.name()));
    for (std::string& name : *node.mutable_input()) rename(name);
    for (std::string& name : *node.mutable_output()) rename(name);
    google::protobuf::RepeatedPtrField<onnx::AttributeProto> written;
    written.Swap(node.mutable_attribute());
    for (onnx::AttributeProto& attribute : written) {
      if (attribute.has_g()) apply_to(*attribute.mutable_g());
      const std::string& reference = attribute.ref_attr_name();
      if (!reference.empty() && !attributes.contains(reference)) continue;
      (*node.add_attribute() = reference.empty() ? attribute : attributes.at(reference))
          .set_name(attribute.name());
    }
  }
};

class Inliner {
 public:
  explicit Inliner(onnx::ModelProto& model) : model_(model) {
    for (const onnx::FunctionProto& function : model.functions()) {
      if (!is_standard(function.domain()) || !converters().contains(function.name()))
        functions_[{function.domain(), function.name(), newer_field(function, kFunctionOverloadField)}] =
            &function;
    }
  }

  void expand(Nodes& nodes, int depth) {
    Nodes written;
    written.Swap(&nodes);
    for (onnx::NodeProto& node : written) add(std::move(node), nodes, depth);
  }

 private:
  void add(onnx::NodeProto node, Nodes& nodes, int depth) {
    const auto found =
        functions_.find({node.domain(), node.op_type(), newer_field(node, kNodeOverloadField)});
    if (found == functions_.end()) {
      for (onnx::AttributeProto& attribute : *node.mutable_attribute()) {
        if (attribute.has_g()) expand(*attribute.mutable_g()->mutable_node(), depth);
      }
      *nodes.Add() = std::move(node);
      return;
    }
    const onnx::FunctionProto& function = *found->second;
    const Call call = call_of(node, function);
    for (onnx::NodeProto inner : function.node()) {
      call.apply_to(inner);
      inlined_bytes_ += inner.ByteSizeLong();
      if (depth >= kMaxCallDepth || inlined_bytes_ > kMaxInlinedBytes)
        throw InputError(
            fmt::format("the function '{}' calls itself, or its calls grow too large", function.name()));
      add(std::move(inner), nodes, depth + 1);
    }
  }

  Call call_of(const onnx::NodeProto& node, const onnx::FunctionProto& function) {
    if (node.input_size() > function.input_size() || node.output_size() > function.output_size())
      throw InputError(
          fmt::format("a call of the function '{}' has too many inputs or outputs", function.name()));
    for (const onnx::OperatorSetIdProto& opset : function.opset_import()) {
      const std::optional<int64_t> outer = opset_of(model_, opset.domain());
      if (!outer) *model_.add_opset_import() = opset;
      if (outer && is_standard(opset.domain()) && *outer != opset.version())
        throw InputError(fmt::format("the function '{}' is for opset {}, and the model for opset {}",
                                     function.name(), opset.version(), *outer));
    }
    Call call{fmt::format("{}#{}/", function.name(), ++calls_),
              node.name().empty() ? function.name() : node.name()};
    for (int at = 0; at < function.input_size(); ++at)
      call.names[function.input(at)] = at < node.input_size() ? node.input(at) : "";
    for (int at = 0; at < node.output_size(); ++at) {
      if (!node.output(at).empty()) call.names.emplace(function.output(at), node.output(at));
    }
    for (const std::string& bytes : newer_field(function, kDefaultAttributesField)) {
      onnx::AttributeProto fallback;
      if (!fallback.ParseFromString(bytes))
        throw InputError(fmt::format("the function '{}' is damaged", function.name()));
      call.attributes[fallback.name()] = fallback;
    }
    for (const onnx::AttributeProto& attribute : node.attribute())
      call.attributes[attribute.name()] = attribute;
    return call;
  }

  onnx::ModelProto& model_;
  /// By domain, name and overload.
  std::map<std::tuple<std::string, std::string, std::vector<std::string>>, const onnx::FunctionProto*>
      functions_;
  int calls_ = 0;
  size_t inlined_bytes_ = 0;
};

}  // namespace

void inline_functions(onnx::ModelProto& model) {
  if (model.functions_size() > 0) Inliner(model).expand(*model.mutable_graph()->mutable_node(), 0);
}

}  // namespace runnel::onnx_import
