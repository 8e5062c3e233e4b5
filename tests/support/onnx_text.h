#pragma once

#include <filesystem>

#include "engine/tensor/host_tensor.h"

/// Small ONNX models, written in protobuf's text format.
namespace runnel::testing::onnx_text {

/// A size of 0 stands for the symbol "batch".
std::string input(const std::string& name, const Shape& shape, DataType type = DataType::Float32);
/// Each dimension is a number or a name.
std::string open_input(const std::string& name, const std::vector<std::string>& dimensions,
                       DataType type = DataType::Float32);
std::string floats(const std::string& name, const Shape& shape, const std::vector<float>& values);
std::string integers(const std::string& name, const Shape& shape, const std::vector<int64_t>& values);

std::string constant(const std::string& name, const HostTensor& tensor);

/// A type may start with "com.microsoft.", and commas part several outputs. An attribute's value is written
/// with its field, as in {"axis", "i: 1"}.
using Attributes = std::vector<std::pair<std::string, std::string>>;
std::string node(const std::string& type, const std::vector<std::string>& inputs, const std::string& output,
                 const Attributes& attributes = {});
std::string ints(const Shape& values);

// Attributes with their types, which ONNX Runtime needs.
using Attribute = Attributes::value_type;
inline Attribute whole(const std::string& name, int value) {
  return {name, "type: INT i: " + std::to_string(value)};
}
inline Attribute real(const std::string& name, float value) {
  return {name, "type: FLOAT f: " + std::to_string(value)};
}
inline Attribute word(const std::string& name, const std::string& value) {
  return {name, "type: STRING s: '" + value + "'"};
}
inline Attribute list(const std::string& name, const Shape& values) {
  return {name, "type: INTS " + ints(values)};
}

/// Writes a graph whose output is 'y'.
void save(const std::filesystem::path& path, const std::string& graph, int opset = 23);

}  // namespace runnel::testing::onnx_text
