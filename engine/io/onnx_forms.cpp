#include "engine/io/onnx_forms.h"

#include <fmt/format.h>
#include <onnx/onnx_pb.h>

#include <algorithm>
#include <cmath>

#include "engine/import/operator_string.h"
#include "engine/support/hash.h"

namespace runnel {
namespace {

/// Writes a model. A node's output has the node's name.
class ModelWriter {
 public:
  using Attributes = std::map<std::string, int64_t>;
  using ListAttributes = std::map<std::string, Shape>;

  std::string input(const std::string& name, const Shape& shape, DataType type = DataType::Float32) {
    describe(*graph().add_input(), name, shape, type);
    return name;
  }

  std::string constant(const std::string& name, const Shape& shape, const HostTensor& values) {
    onnx::TensorProto& tensor = *graph().add_initializer();
    tensor.set_name(name);
    tensor.set_data_type(static_cast<int>(values.type));
    tensor.mutable_dims()->Add(shape.begin(), shape.end());
    tensor.set_raw_data(values.bytes);
    return name;
  }

  std::string node(const std::string& type, const std::string& name, const std::vector<std::string>& inputs,
                   const Attributes& numbers = {}, const ListAttributes& lists = {}) {
    onnx::NodeProto& added = *graph().add_node();
    added.set_op_type(type);
    added.set_name(name);
    added.add_output(name);
    for (const std::string& each : inputs) added.add_input(each);
    const auto attribute = [&](const std::string& key, onnx::AttributeProto::AttributeType kind) {
      onnx::AttributeProto* made = added.add_attribute();
      made->set_name(key);
      made->set_type(kind);
      return made;
    };
    for (const auto& [key, number] : numbers) attribute(key, onnx::AttributeProto::INT)->set_i(number);
    for (const auto& [key, list] : lists)
      attribute(key, onnx::AttributeProto::INTS)->mutable_ints()->Add(list.begin(), list.end());
    return name;
  }

  std::string finish(const std::string& output, const Shape& shape, DataType type = DataType::Float32) {
    constexpr int kOpset = 19;  // The first in which an average pool takes dilations.
    constexpr int kIrVersion = 9;
    describe(*graph().add_output(), output, shape, type);
    graph().set_name("runnel");
    model_.set_ir_version(kIrVersion);
    model_.add_opset_import()->set_version(kOpset);
    return model_.SerializeAsString();
  }

 private:
  onnx::GraphProto& graph() { return *model_.mutable_graph(); }

  static void describe(onnx::ValueInfoProto& value, const std::string& name, const Shape& shape,
                       DataType element) {
    value.set_name(name);
    onnx::TypeProto_Tensor& type = *value.mutable_type()->mutable_tensor_type();
    type.set_elem_type(static_cast<int>(element));
    for (const Size& size : shape) {
      onnx::TensorShapeProto_Dimension& dimension = *type.mutable_shape()->add_dim();
      size.varies() ? dimension.set_dim_param(to_string(size)) : dimension.set_dim_value(size);
    }
  }

  onnx::ModelProto model_;
};

/// Scaled so that a layer's outputs are about as large as its inputs.
std::string seeded_weights(ModelWriter& model, std::string path, const Shape& shape) {
  std::ranges::replace(path, '/', '.');
  std::vector<float> values = Constant::seeded(element_count(shape), stable_hash(path)).floats();
  const float scale = std::sqrt(3.0F * static_cast<float>(shape[0]) / static_cast<float>(values.size()));
  for (float& value : values) value *= scale;
  return model.constant(path.substr(1) + ".weight", shape, HostTensor::of(shape, values));
}

std::string convolve(ModelWriter& model, const std::string& path, const std::string& x, const Shape& filters,
                     int64_t stride) {
  return model.node("Conv", path + "/Conv", {x, seeded_weights(model, path, filters)}, {},
                    {{"strides", {stride, stride}}, {"pads", Shape(4, filters.back() / 2)}});
}

std::string residual_block(ModelWriter& model, const std::string& path, std::string x, int64_t from,
                           int64_t to) {
  const int64_t stride = to / from;
  std::string y = model.node("Relu", path + "/relu/Relu",
                             {convolve(model, path + "/conv1", x, {to, from, 3, 3}, stride)});
  if (from != to) x = convolve(model, path + "/downsample", x, {to, from, 1, 1}, stride);
  y = convolve(model, path + "/conv2", y, {to, to, 3, 3}, 1);
  return model.node("Relu", path + "/relu_1/Relu", {model.node("Add", path + "/Add", {y, x})});
}

ModelWriter::ListAttributes window_attributes(const OperatorSizes& sizes) {
  Shape taps{sizes.at("r"), sizes.at("s")};
  if (sizes.contains("t")) taps.insert(taps.begin(), sizes.at("t"));
  return {{"kernel_shape", taps},
          {"strides", Shape(taps.size(), sizes.at("stride"))},
          {"dilations", Shape(taps.size(), sizes.at("dilation"))},
          {"pads", Shape(2 * taps.size(), sizes.at("pad"))}};
}

}  // namespace

std::string example_network_onnx() {
  constexpr int64_t kClasses = 1000;
  ModelWriter model;
  int64_t channels = 64;
  std::string x = convolve(model, "/conv1", model.input("image", {1, 3, 224, 224}), {channels, 3, 7, 7}, 2);
  x = model.node("MaxPool", "/maxpool/MaxPool", {model.node("Relu", "/relu/Relu", {x})}, {},
                 {{"kernel_shape", {3, 3}}, {"strides", {2, 2}}, {"pads", Shape(4, 1)}});
  for (int block = 0; block < 8; ++block) {
    const int64_t from = std::exchange(channels, int64_t{64} << (block / 2));
    x = residual_block(model, fmt::format("/layer{}.{}", 1 + block / 2, block % 2), x, from, channels);
  }
  x = model.node("Flatten", "/Flatten", {model.node("GlobalAveragePool", "/avgpool/GlobalAveragePool", {x})});
  x = model.node("Gemm", "/fc/Gemm", {x, seeded_weights(model, "/fc", {kClasses, channels})},
                 {{"transB", 1}});
  return model.finish(x, {1, kClasses});
}

std::string operator_onnx(const std::string& text, GivenInputs& given, const DimensionBindings& dimensions) {
  static const std::map<std::string, std::string> types{{"dense", "Gemm"},
                                                        {"matmul", "MatMul"},
                                                        {"conv2d", "Conv"},
                                                        {"conv3d", "Conv"},
                                                        {"conv2d_transpose", "ConvTranspose"},
                                                        {"softmax", "Softmax"},
                                                        {"max_pool", "MaxPool"},
                                                        {"avg_pool", "AveragePool"},
                                                        {"layer_norm", "LayerNormalization"}};
  OperatorSizes sizes;
  const Graph graph = parse_operator(text, given, dimensions, &sizes);
  const Node& node = graph.nodes.front();
  ModelWriter model;
  std::vector<std::string> inputs;
  for (const ValueId input : node.inputs) {
    const GraphValue& value = graph.values[input];
    inputs.push_back(value.constant ? model.constant(value.name, value.shape, value.constant->tensor())
                                    : model.input(value.name, value.shape, value.type));
  }
  const GraphValue& result = graph.values[node.output];
  if (node.label == "layer_norm")
    inputs.push_back(
        model.constant("scale", {sizes.at("n")},
                       Constant::held(std::vector<double>(sizes.at("n"), 1), result.type).tensor()));
  std::string type = types.at(node.label);
  ModelWriter::Attributes numbers;
  if (result.type == DataType::Int32) {
    if (type == "ConvTranspose") throw InputError("ONNX has no transposed convolution of integers");
    if (type == "Gemm") inputs[1] = model.node("Transpose", "w_t", {inputs[1]});
    type = type == "Conv" ? "ConvInteger" : "MatMulInteger";
  }
  if (type == "Gemm") numbers["transB"] = 1;
  if (sizes.contains("groups")) numbers["group"] = sizes.at("groups");
  model.node(type, "y", inputs, numbers,
             sizes.contains("r") ? window_attributes(sizes) : ModelWriter::ListAttributes{});
  return model.finish("y", result.shape, result.type);
}

}  // namespace runnel
