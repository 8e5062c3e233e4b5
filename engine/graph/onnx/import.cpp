#include "engine/graph/onnx/import.h"

#include <fmt/format.h>

#include <algorithm>
#include <fstream>

#include "engine/graph/onnx/converters.h"
#include "engine/graph/onnx/node_order.h"
#include "engine/graph/onnx/tensors.h"
#include "engine/support/files.h"

namespace runnel {
namespace {

using namespace onnx_import;
using ModelPointer = std::shared_ptr<const onnx::ModelProto>;

bool is_standard(const std::string& domain) { return domain.empty() || domain == "ai.onnx"; }

std::optional<int64_t> opset_of(const onnx::ModelProto& model, const std::string& domain) {
  for (const onnx::OperatorSetIdProto& entry : model.opset_import()) {
    if (entry.domain() == domain || (is_standard(entry.domain()) && is_standard(domain))) {
      return entry.version();
    }
  }
  return {};
}

/// The nodes that cannot be converted, each with its reason. Those that only depend on one are left out.
class Faults {
 public:
  explicit Faults(const onnx::ModelProto& model) : model_(model) {}

  void add(const onnx::NodeProto& node, const std::string& title, const std::string& reason) {
    const std::optional<int64_t> opset = opset_of(model_, node.domain());
    lines_.push_back(fmt::format("{} ({}opset {}): {}", title,
                                 is_standard(node.domain()) ? "" : node.domain() + " ",
                                 opset ? std::to_string(*opset) : "not named", reason));
  }

  void throw_if_any() const {
    if (lines_.size() == 1) throw InputError(lines_.front());
    if (!lines_.empty()) {
      throw InputError(
          fmt::format("{} nodes cannot be imported:\n  {}", lines_.size(), fmt::join(lines_, "\n  ")));
    }
  }

 private:
  const onnx::ModelProto& model_;
  std::vector<std::string> lines_;
};

class Importer {
 public:
  /// The inputs in `bound` become constants.
  Importer(const ModelPointer& model, const std::filesystem::path& path, const DimensionBindings& dimensions,
           const GivenInputs& given, const std::set<std::string>& bound)
      : proto_(model->graph()),
        scope_{model, path, opset_of(*model, "").value_or(0)},
        dimensions_(dimensions),
        given_(given),
        bound_(bound),
        faults_(*model) {}

  Graph run() {
    if (scope_.opset > kNewestOpset) {
      throw InputError(
          fmt::format("opset {} is too new; the newest supported is {}", scope_.opset, kNewestOpset));
    }
    try {
      convert_all();
    } catch (const NotConstant&) {
      throw;
    } catch (const InputError&) {
      // An operator that Runnel lacks is the fault to hear of first, since no flag mends it.
      for (const onnx::NodeProto& node : proto_.node()) converter_for(node);
      faults_.throw_if_any();
      throw;
    }
    faults_.throw_if_any();
    for (const onnx::ValueInfoProto& output : proto_.output()) add_output(output.name());
    if (scope_.graph.outputs.empty()) throw InputError("the model has no output");
    return std::move(scope_.graph);
  }

 private:
  void convert_all() {
    for (const onnx::NodeProto& node : proto_.node()) {
      for (const std::string& input : node.input()) ++scope_.uses[input];
    }
    for (const onnx::ValueInfoProto& output : proto_.output()) ++scope_.uses[output.name()];
    for (const onnx::TensorProto& tensor : proto_.initializer()) {
      if (scope_.uses.contains(tensor.name())) {
        add_constant(constant_value({scope_.model, &tensor}, scope_.path));
      }
      sources_.insert(tensor.name());
    }
    for (const onnx::SparseTensorProto& tensor : proto_.sparse_initializer()) {
      add_constant(constant_value(tensor, scope_.path));
      sources_.insert(tensor.values().name());
    }
    for (const onnx::ValueInfoProto& input : proto_.input()) {
      if (sources_.insert(input.name()).second) add_input(input);
    }
    for (const auto& [name, size] : dimensions_) {
      if (!symbols_.contains(name)) {
        throw InputError(fmt::format("no input has a symbolic dimension '{}'", name));
      }
    }
    for (const onnx::NodeProto* node : running_order(proto_, sources_)) convert(*node);
  }

  void add_constant(GraphValue value) {
    if (std::optional<Constant> replacement = given_.elements_for(value)) {
      value.constant = std::move(replacement);
    }
    scope_.values[value.name] = scope_.graph.add_value(value);
  }

  int64_t size_of(const onnx::ValueInfoProto& input, int position) {
    const onnx::TensorShapeProto_Dimension& dimension = input.type().tensor_type().shape().dim(position);
    if (dimension.has_dim_value() && dimension.dim_value() != -1) return dimension.dim_value();
    const std::string name =
        dimension.dim_param().empty() ? fmt::format("{}_{}", input.name(), position) : dimension.dim_param();
    symbols_.insert(name);
    const HostTensor* given = given_.find(input.name());
    if (given != nullptr && position < std::ssize(given->shape)) {
      dimensions_.emplace(name, given->shape[position]);
    }
    if (dimensions_.contains(name)) return dimensions_.at(name);
    if (given_.assumes(name)) return 1;
    throw InputError(
        fmt::format("input '{0}' has the symbolic dimension '{1}'; give its size, as in --dim {1}=1",
                    input.name(), name));
  }

  void add_input(const onnx::ValueInfoProto& input) {
    const std::string what = fmt::format("input '{}'", input.name());
    if (!input.type().has_tensor_type()) {
      throw InputError(what + " is no tensor, and only tensors are supported");
    }
    const onnx::TypeProto_Tensor& declared = input.type().tensor_type();
    GraphValue value{input.name(), {}, type_of(declared.elem_type(), what)};
    require_runnable(value.type, what);
    const HostTensor* given = given_.find(input.name());
    if (!declared.has_shape() && given == nullptr) throw InputError(what + " has no shape");
    if (!declared.has_shape()) value.shape = given->shape;
    for (int d = 0; d < declared.shape().dim_size(); ++d) value.shape.push_back(size_of(input, d));
    if (std::optional<Constant> elements = given_.elements_for(value); bound_.contains(input.name())) {
      value.constant = std::move(elements);
    }

    const Edge edge{&scope_.graph, scope_.graph.add_value(std::move(value))};
    scope_.values[input.name()] = edge.id;
    if (edge.is_constant()) return;
    scope_.graph.inputs.push_back(edge.id);
    require_exact(edge, "an integer of " + what);
  }

  void add_output(const std::string& name) {
    Graph& graph = scope_.graph;
    const Edge edge{&graph, scope_.values.at(name)};
    const std::string what = fmt::format("output '{}'", name);
    require_runnable(edge.type(), what);
    if (edge.is_constant()) require_exact(edge, "an integer of " + what);
    graph.outputs.push_back(
        graph.add_value({name, edge.shape(), edge.type(), {}, graph.storage_of(edge.id)}));
  }

  static void require_runnable(DataType type, const std::string& what) {
    if (!runs_in_kernels(type)) {
      throw InputError(fmt::format("{} is {}, and float32 is the only floating type supported", what,
                                   facts_of(type).name));
    }
  }

  /// Null, with a fault noted, if there is none.
  const Converter* converter_for(const onnx::NodeProto& node) {
    const auto found = converters().find(node.op_type());
    const bool known = is_standard(node.domain()) && found != converters().end();
    if (known && scope_.opset >= oldest_opset(node.op_type())) return &found->second;
    faults_.add(node, NodeReader(node, scope_).title(),
                known
                    ? fmt::format("the operator is supported from opset {} on", oldest_opset(node.op_type()))
                    : "unsupported operator");
    return nullptr;
  }

  void convert(const onnx::NodeProto& proto) {
    const Converter* converter = converter_for(proto);
    const auto is_ready = [&](const std::string& input) {
      return input.empty() || scope_.values.contains(input);
    };
    if (converter == nullptr || !std::ranges::all_of(proto.input(), is_ready)) return;
    NodeReader node(proto, scope_);
    const ValueId first_new = scope_.graph.values.size();
    try {
      const Edges outputs = (*converter)(node);
      node.refuse_unread();
      for (int o = 0; o < node.output_count(); ++o) {
        if (!node.wants_output(o)) continue;
        if (o >= std::ssize(outputs)) {
          throw InputError(fmt::format("its output {}, '{}', is not supported", o, proto.output(o)));
        }
        scope_.values[proto.output(o)] = outputs[o].id;
        if (outputs[o].id >= first_new) scope_.graph.values[outputs[o].id].name = proto.output(o);
      }
    } catch (const NotConstant& error) {
      const auto is_given = [&](const std::string& input) { return given_.find(input) != nullptr; };
      if (!error.inputs.empty() && std::ranges::all_of(error.inputs, is_given)) throw;
      faults_.add(proto, node.title(),
                  fmt::format("{}; only `run`, with --input for {}, can make it one", error.what(),
                              fmt::join(error.inputs, " and ")));
    } catch (const InputError& error) {
      faults_.add(proto, node.title(), error.what());
    }
  }

  const onnx::GraphProto& proto_;
  Scope scope_;
  DimensionBindings dimensions_;
  const GivenInputs& given_;
  const std::set<std::string>& bound_;
  std::set<std::string> sources_;
  std::set<std::string> symbols_;
  Faults faults_;
};

void assign_inputs(const onnx::GraphProto& graph, GivenInputs& given) {
  std::set<std::string> constants;
  for (const onnx::TensorProto& tensor : graph.initializer()) constants.insert(tensor.name());
  std::vector<std::string> inputs;
  for (const onnx::ValueInfoProto& input : graph.input()) {
    if (!constants.contains(input.name())) inputs.push_back(input.name());
  }
  given.assign(inputs, [&](const std::string& name) { return constants.contains(name); });
}

}  // namespace

Graph import_onnx(const std::filesystem::path& path, const DimensionBindings& dimensions,
                  GivenInputs& given) {
  const auto model = std::make_shared<onnx::ModelProto>();
  if (!model->ParseFromFileDescriptor(open_to_read(path).get()) || !model->has_graph() ||
      model->opset_import().empty()) {
    throw InputError(fmt::format("'{}' is not an ONNX model, or is cut short", path.string()));
  }
  assign_inputs(model->graph(), given);
  for (std::set<std::string> bound;;) {
    try {
      return Importer(model, path, dimensions, given, bound).run();
    } catch (const NotConstant& error) {
      bound.insert(error.inputs.begin(), error.inputs.end());
    } catch (const InputError& error) {
      throw InputError(fmt::format("{}: {}", path.string(), error.what()));
    }
  }
}

HostTensor read_onnx_tensor(const std::filesystem::path& path) {
  onnx::TensorProto tensor;
  if (!tensor.ParseFromString(read_file(path)) || !tensor.has_data_type()) {
    throw InputError(fmt::format("'{}' is neither a .npy file nor an ONNX tensor", path.string()));
  }
  if (tensor.name().empty()) tensor.set_name(path.string());
  return read_proto(tensor, path);
}

}  // namespace runnel
