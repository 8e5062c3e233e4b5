#include "engine/import/onnx/import.h"

#include <fmt/format.h>

#include "engine/import/onnx/graph_converter.h"
#include "engine/import/onnx/tensors.h"
#include "engine/support/files.h"
#include "engine/support/text.h"

namespace runnel {
namespace {

using namespace onnx_import;
using ModelPointer = std::shared_ptr<const onnx::ModelProto>;

/// Some exporters write such a word for each size that they do not know, though the sizes differ.
bool is_placeholder(const std::string& name) {
  static const std::set<std::string> words{"",     "?",   "*",   "_",       "-1",     "none",
                                           "null", "nan", "unk", "unknown", "dynamic"};
  return words.contains(as_keyword(name));
}

std::variant<int64_t, std::string> declared_size(const onnx::ValueInfoProto& tensor, int position) {
  const onnx::TensorShapeProto_Dimension& dimension = tensor.type().tensor_type().shape().dim(position);
  if (dimension.has_dim_value() && dimension.dim_value() != -1) return dimension.dim_value();
  const std::string& written = dimension.dim_param();
  return is_placeholder(written) ? fmt::format("{}_{}", tensor.name(), position) : written;
}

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
        converter_(scope_, given) {}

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
      converter_.look_for_unknown_operators(proto_);
      converter_.throw_if_any_fault();
      throw;
    }
    converter_.throw_if_any_fault();
    for (const onnx::ValueInfoProto& output : proto_.output()) add_output(output.name());
    if (scope_.graph.outputs.empty()) throw InputError("the model has no output");
    return std::move(scope_.graph);
  }

 private:
  void convert_all() {
    std::set<std::string> sources = converter_.add_constants(proto_);
    for (const onnx::ValueInfoProto& input : proto_.input()) {
      if (sources.insert(input.name()).second) add_input(input);
    }
    for (const auto& [name, size] : dimensions_) {
      if (!symbols_.contains(name)) {
        throw InputError(fmt::format("no input has a symbolic dimension '{}'", name));
      }
    }
    given_.refuse_missing_sizes();
    converter_.convert_nodes(proto_, sources);
  }

  Size size_of(const onnx::ValueInfoProto& input, int position) {
    const std::variant<int64_t, std::string> declared = declared_size(input, position);
    if (const auto* number = std::get_if<int64_t>(&declared)) return *number;
    const auto& name = std::get<std::string>(declared);
    const std::string& written = input.type().tensor_type().shape().dim(position).dim_param();
    symbols_.insert({name, written});
    // A size that is given for the placeholder itself serves each dimension that has none of its own.
    if (dimensions_.contains(written)) dimensions_.emplace(name, dimensions_.at(written));
    const HostTensor* given = given_.find(input.name());
    if (given != nullptr && position < std::ssize(given->shape)) {
      const int64_t size = given->shape[position];
      const auto& [earlier, owner] = seen_.try_emplace(name, size, input.name()).first->second;
      if (earlier != size)
        throw InputError(fmt::format("the size '{}' is {} in input '{}', but {} in input '{}'", name, size,
                                     input.name(), earlier, owner));
    }
    return given_.size_for(
        name, dimensions_,
        seen_.contains(name) ? std::optional<Dimension>(seen_.at(name).first) : std::nullopt);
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
      if (varies(value.shape)) throw SizeVaries(what + " decides a shape, so its own cannot vary");
      value.constant = std::move(elements);
    }
    const Edge edge{&scope_.graph, scope_.graph.add_value(std::move(value))};
    scope_.values[input.name()] = edge.id;
    if (bound_.contains(input.name())) return;
    scope_.graph.inputs.push_back(edge.id);
  }

  void add_output(const std::string& name) {
    Graph& graph = scope_.graph;
    const Edge edge{&graph, scope_.values.at(name)};
    const std::string what = fmt::format("output '{}'", name);
    require_runnable(edge.type(), what);

    graph.outputs.push_back(
        graph.add_value({name, edge.shape(), edge.type(), {}, graph.storage_of(edge.id)}));
  }

  static void require_runnable(DataType type, const std::string& what) {
    if (!can_pass(type))
      throw InputError(fmt::format("{} is {}, which no input or output can be", what, facts_of(type).name));
  }

  const onnx::GraphProto& proto_;
  Scope scope_;
  DimensionBindings dimensions_;
  const GivenInputs& given_;
  const std::set<std::string>& bound_;

  std::set<std::string> symbols_;
  std::map<std::string, std::pair<int64_t, std::string>>
      seen_;  ///< Each size that a given tensor has, and its input.
  GraphConverter converter_;
};

std::shared_ptr<onnx::ModelProto> read_model(const std::filesystem::path& path) {
  auto model = std::make_shared<onnx::ModelProto>();
  if (!model->ParseFromFileDescriptor(open_to_read(path).get()) || !model->has_graph() ||
      model->opset_import().empty()) {
    throw InputError(fmt::format("'{}' is not an ONNX model, or is cut short", path.string()));
  }
  return model;
}

/// Old models list these among their inputs too.
std::set<std::string> initializer_names(const onnx::GraphProto& graph) {
  std::set<std::string> names;
  for (const onnx::TensorProto& tensor : graph.initializer()) names.insert(tensor.name());
  return names;
}

void assign_inputs(const onnx::GraphProto& graph, GivenInputs& given) {
  const std::set<std::string> constants = initializer_names(graph);
  std::vector<std::string> inputs;
  for (const onnx::ValueInfoProto& input : graph.input()) {
    if (!constants.contains(input.name())) inputs.push_back(input.name());
  }
  given.assign(inputs, [&](const std::string& name) { return constants.contains(name); });
}

DeclaredTensor declared_tensor(const onnx::ValueInfoProto& info) {
  const onnx::TypeProto_Tensor& type = info.type().tensor_type();
  DeclaredTensor tensor{info.name(), type_of(type.elem_type(), fmt::format("'{}'", info.name()))};
  for (int d = 0; d < type.shape().dim_size(); ++d) tensor.shape.push_back(declared_size(info, d));
  return tensor;
}

}  // namespace

std::pair<std::vector<DeclaredTensor>, std::vector<DeclaredTensor>> read_onnx_signature(
    const std::filesystem::path& path) {
  const ModelPointer model = read_model(path);
  const std::set<std::string> constants = initializer_names(model->graph());
  std::vector<DeclaredTensor> inputs, outputs;
  for (const onnx::ValueInfoProto& input : model->graph().input()) {
    if (!constants.contains(input.name())) inputs.push_back(declared_tensor(input));
  }
  std::ranges::transform(model->graph().output(), std::back_inserter(outputs), declared_tensor);
  return {inputs, outputs};
}

Graph import_onnx(const std::filesystem::path& path, const DimensionBindings& dimensions,
                  GivenInputs& given) {
  const std::shared_ptr<onnx::ModelProto> model = read_model(path);
  inline_functions(*model);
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

std::vector<NamedNode> read_onnx_nodes(const std::filesystem::path& path) {
  const std::shared_ptr<onnx::ModelProto> model = read_model(path);
  inline_functions(*model);
  std::vector<NamedNode> nodes;
  for (const onnx::NodeProto& node : model->graph().node()) {
    NamedNode named{node.name(),
                    node.op_type(),
                    {node.input().begin(), node.input().end()},
                    {node.output().begin(), node.output().end()}};
    if (named.name.empty() && !named.outputs.empty()) named.name = named.outputs.front();
    // An empty name stands for a tensor that is left out.
    std::erase(named.inputs, "");
    std::erase(named.outputs, "");
    nodes.push_back(std::move(named));
  }
  return nodes;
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
