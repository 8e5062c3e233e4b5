#include "tests/support/onnx_text.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <google/protobuf/text_format.h>
#include <onnx/onnx_pb.h>

#include "engine/support/error.h"
#include "engine/support/files.h"

#include <ranges>

namespace runnel::testing::onnx_text {

std::string input(const std::string& name, const Shape& shape, DataType type) {
  std::vector<std::string> dimensions;
  for (const int64_t size : shape) dimensions.push_back(size == 0 ? "batch" : std::to_string(size));
  return open_input(name, dimensions, type);
}

std::string open_input(const std::string& name, const std::vector<std::string>& dimensions, DataType type) {
  std::string shape;
  for (const std::string& size : dimensions) {
    const bool is_number = size.find_first_not_of("-0123456789") == std::string::npos;
    shape += is_number ? "dim { dim_value: " + size + " }" : "dim { dim_param: '" + size + "' }";
  }
  return fmt::format("input {{ name: '{}' type {{ tensor_type {{ elem_type: {} shape {{ {} }} }} }} }}", name,
                     static_cast<int>(type), shape);
}

std::string floats(const std::string& name, const Shape& shape, const std::vector<float>& values) {
  return fmt::format("initializer {{ name: '{}' data_type: 1 dims: [{}] float_data: [{}] }}", name,
                     fmt::join(shape, ","), fmt::join(values, ","));
}

std::string integers(const std::string& name, const Shape& shape, const std::vector<int64_t>& values) {
  return fmt::format("initializer {{ name: '{}' data_type: 7 dims: [{}] int64_data: [{}] }}", name,
                     fmt::join(shape, ","), fmt::join(values, ","));
}

std::string constant(const std::string& name, const HostTensor& tensor) {
  std::string bytes;
  for (const char byte : tensor.bytes) bytes += fmt::format("\\{:03o}", static_cast<unsigned char>(byte));
  return fmt::format("initializer {{ name: '{}' data_type: {} dims: [{}] raw_data: '{}' }}", name,
                     static_cast<int>(tensor.type), fmt::join(tensor.shape, ","), bytes);
}

std::string node(const std::string& type, const std::vector<std::string>& inputs, const std::string& output,
                 const Attributes& attributes) {
  const size_t dot = type.rfind('.');
  std::string text = fmt::format("node {{ op_type: '{}' domain: '{}'", type.substr(dot + 1),
                                 dot == std::string::npos ? "" : type.substr(0, dot));
  for (const auto name : std::views::split(output, ','))
    text += fmt::format(" output: '{}'", std::string(name.begin(), name.end()));
  for (const std::string& name : inputs) text += fmt::format(" input: '{}'", name);
  for (const auto& [name, value] : attributes) {
    text += fmt::format(" attribute {{ name: '{}' {} }}", name, value);
  }
  return text + " }";
}

std::string ints(const Shape& values) { return fmt::format("ints: [{}]", fmt::join(values, ",")); }

void save(const std::filesystem::path& path, const std::string& graph, int opset) {
  onnx::ModelProto model;
  const std::string text = fmt::format(
      "ir_version: 10 opset_import [{{ version: {} }}, {{ domain: 'com.microsoft' version: 1 }}] graph {{ "
      "output {{ name: 'y' }} {} }}",
      opset, graph);
  ensure(google::protobuf::TextFormat::ParseFromString(text, &model), "bad test model");
  write_file(path, model.SerializeAsString());
}

}  // namespace runnel::testing::onnx_text
