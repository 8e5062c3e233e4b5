#include "engine/graph/onnx/import.h"

#include <fmt/format.h>

#include "engine/graph/onnx/converters.h"
#include "engine/graph/onnx/tensors.h"
#include "engine/support/error.h"
#include "engine/support/files.h"

namespace runnel {
namespace {

using onnx_import::Scope;

/// Older opsets broadcast by other rules.
constexpr int64_t kOldestOpset = 7;

bool is_standard(const std::string& domain) { return domain.empty() || domain == "ai.onnx"; }

int64_t opset_of(const onnx::ModelProto& model) {
  for (const onnx::OperatorSetIdProto& entry : model.opset_import()) {
    if (!is_standard(entry.domain())) continue;
    if (entry.version() < kOldestOpset) {
      throw InputError(
          fmt::format("opset {} is too old; the oldest supported is {}", entry.version(), kOldestOpset));
    }
    return entry.version();
  }
  throw InputError("the model names no ONNX opset");
}

void refuse_unsupported(const onnx::GraphProto& graph) {
  std::set<std::string> missing;
  for (const onnx::NodeProto& node : graph.node()) {
    if (!is_standard(node.domain())) {
      missing.insert(node.domain() + "." + node.op_type());
    } else if (node.op_type() != "Constant" && !onnx_import::converters().contains(node.op_type())) {
      missing.insert(node.op_type());
    }
  }
  if (!missing.empty()) {
    throw InputError(
        fmt::format("unsupported operator{}: {}", missing.size() > 1 ? "s" : "", fmt::join(missing, ", ")));
  }
}

Shape input_shape(const onnx::ValueInfoProto& input, const DimensionBindings& dimensions,
                  std::set<std::string>& used) {
  const onnx::TypeProto_Tensor& type = input.type().tensor_type();
  if (type.elem_type() != onnx::TensorProto::FLOAT) {
    throw InputError(fmt::format("input '{}' is {}, and only float32 is supported", input.name(),
                                 onnx_import::type_name(type.elem_type())));
  }
  if (!type.has_shape()) throw InputError(fmt::format("input '{}' has no shape", input.name()));
  Shape shape;
  for (const onnx::TensorShapeProto_Dimension& dimension : type.shape().dim()) {
    if (dimension.has_dim_value()) {
      shape.push_back(dimension.dim_value());
      continue;
    }
    const std::string name = dimension.dim_param().empty() ? fmt::format("{}_{}", input.name(), shape.size())
                                                           : dimension.dim_param();
    if (!dimensions.contains(name)) {
      throw InputError(
          fmt::format("input '{0}' has the symbolic dimension '{1}'; give its size, as in --dim {1}=1",
                      input.name(), name));
    }
    used.insert(name);
    shape.push_back(dimensions.at(name));
  }
  return shape;
}

void add_inputs(const onnx::GraphProto& graph, const DimensionBindings& dimensions, Scope& scope) {
  std::set<std::string> used;
  for (const onnx::ValueInfoProto& input : graph.input()) {
    if (scope.defines(input.name())) continue;
    scope.graph.inputs.push_back(scope.graph.add_value({input.name(), input_shape(input, dimensions, used)}));
    scope.values[input.name()] = scope.graph.inputs.back();
  }
  for (const auto& [name, size] : dimensions) {
    if (!used.contains(name)) throw InputError(fmt::format("no input has a symbolic dimension '{}'", name));
  }
}

void convert(const onnx::NodeProto& proto, Scope& scope) {
  try {
    if (proto.output_size() == 0) throw InputError("it has no output");
    if (proto.op_type() == "Constant") {
      scope.constants[proto.output(0)] = onnx_import::tensor_of_constant(proto);
      return;
    }
    if (proto.op_type() == "Identity" && proto.input_size() == 1 &&
        scope.constants.contains(proto.input(0))) {
      scope.constants[proto.output(0)] = scope.constants.at(proto.input(0));
      return;
    }
    onnx_import::NodeReader node(proto, scope);
    const ValueId output = onnx_import::converters().at(proto.op_type())(node);
    node.refuse_unread_attributes();
    scope.values[proto.output(0)] = output;
    if (!scope.graph.nodes.empty() && scope.graph.nodes.back().output == output) {
      scope.graph.values[output].name = proto.output(0);
    }
    for (int extra = 1; extra < proto.output_size(); ++extra) {
      scope.unsupported_outputs[proto.output(extra)] = proto.op_type();
    }
  } catch (const InputError& error) {
    const std::string& name =
        proto.name().empty() && proto.output_size() > 0 ? proto.output(0) : proto.name();
    throw InputError(fmt::format("{} node '{}': {}", proto.op_type(), name, error.what()));
  }
}

Graph convert(const std::shared_ptr<const onnx::ModelProto>& model, const std::filesystem::path& folder,
              const DimensionBindings& dimensions) {
  const onnx::GraphProto& graph = model->graph();
  refuse_unsupported(graph);
  Scope scope{folder, opset_of(*model)};
  for (const onnx::TensorProto& tensor : graph.initializer()) {
    scope.constants[tensor.name()] = {model, &tensor};
  }
  add_inputs(graph, dimensions, scope);
  for (const onnx::NodeProto& node : graph.node()) convert(node, scope);
  for (const onnx::ValueInfoProto& output : graph.output()) {
    scope.graph.outputs.push_back(scope.value(output.name()));
  }
  if (scope.graph.outputs.empty()) throw InputError("the model has no output");
  return std::move(scope.graph);
}

}  // namespace

Graph import_onnx(const std::filesystem::path& path, const DimensionBindings& dimensions) {
  const auto model = std::make_shared<onnx::ModelProto>();
  if (!model->ParseFromString(read_file(path)) || !model->has_graph()) {
    throw InputError(fmt::format("'{}' is not an ONNX model, or is cut short", path.string()));
  }
  try {
    return convert(model, std::filesystem::absolute(path).parent_path(), dimensions);
  } catch (const InputError& error) {
    throw InputError(fmt::format("{}: {}", path.string(), error.what()));
  }
}

HostTensor read_onnx_tensor(const std::filesystem::path& path) {
  const auto tensor = std::make_shared<onnx::TensorProto>();
  if (!tensor->ParseFromString(read_file(path)) || !tensor->has_data_type()) {
    throw InputError(fmt::format("'{}' is neither a .npy file nor an ONNX tensor", path.string()));
  }
  return {onnx_import::shape_of(*tensor), onnx_import::float_data(tensor, path.parent_path())()};
}

}  // namespace runnel
