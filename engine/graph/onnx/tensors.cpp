#include "engine/graph/onnx/tensors.h"

#include <fmt/core.h>

#include <charconv>
#include <cstring>
#include <fstream>

#include "engine/support/error.h"

namespace runnel::onnx_import {
namespace fs = std::filesystem;
namespace {

[[noreturn]] void refuse(const onnx::TensorProto& tensor, const std::string& reason) {
  throw InputError(fmt::format("tensor '{}' {}", tensor.name(), reason));
}

size_t count_of(const onnx::TensorProto& tensor) {
  const Shape shape = shape_of(tensor);
  if (shape != Shape{0}) check_shape(shape, fmt::format("tensor '{}'", tensor.name()));
  return static_cast<size_t>(element_count(shape));
}

struct ExternalData {
  fs::path file;
  uint64_t offset = 0;
};

ExternalData locate(const onnx::TensorProto& tensor, const fs::path& folder, size_t bytes) {
  ExternalData place;
  uint64_t length = bytes;
  for (const onnx::StringStringEntryProto& entry : tensor.external_data()) {
    const std::string& text = entry.value();
    if (entry.key() == "location") place.file = fs::path(text).lexically_normal();
    if (entry.key() != "offset" && entry.key() != "length") continue;
    const auto parsed = std::from_chars(text.data(), text.data() + text.size(),
                                        entry.key() == "offset" ? place.offset : length);
    if (parsed.ec != std::errc()) refuse(tensor, fmt::format("has the {} '{}'", entry.key(), text));
  }
  if (place.file.empty() || place.file.is_absolute() || *place.file.begin() == "..") {
    refuse(tensor, fmt::format("keeps its data in '{}', which is not inside the model's folder",
                               place.file.string()));
  }
  place.file = folder / place.file;
  std::error_code error;
  const uint64_t size = fs::file_size(place.file, error);
  if (error) refuse(tensor, fmt::format("keeps its data in '{}': {}", place.file.string(), error.message()));
  if (length != bytes) {
    refuse(tensor, fmt::format("has {} bytes of data, but its shape needs {}", length, bytes));
  }
  if (place.offset > size || bytes > size - place.offset) {
    refuse(tensor, fmt::format("reaches past the end of '{}'", place.file.string()));
  }
  return place;
}

template <class T, class Field>
void check_size(const onnx::TensorProto& tensor, const Field& field, const fs::path& folder) {
  const size_t bytes = count_of(tensor) * sizeof(T);
  if (tensor.data_location() == onnx::TensorProto::EXTERNAL) {
    locate(tensor, folder, bytes);
    return;
  }
  const size_t present =
      tensor.has_raw_data() ? tensor.raw_data().size() : static_cast<size_t>(field.size()) * sizeof(T);
  if (present != bytes) {
    refuse(tensor, fmt::format("has {} bytes of data, but its shape needs {}", present, bytes));
  }
}

template <class T, class Field>
std::vector<T> read_values(const onnx::TensorProto& tensor, const Field& field, const fs::path& folder) {
  check_size<T>(tensor, field, folder);
  std::vector<T> values(count_of(tensor));
  const size_t bytes = values.size() * sizeof(T);
  if (tensor.data_location() == onnx::TensorProto::EXTERNAL) {
    const ExternalData place = locate(tensor, folder, bytes);
    std::ifstream file(place.file, std::ios::binary);
    file.seekg(static_cast<std::streamoff>(place.offset));
    file.read(reinterpret_cast<char*>(values.data()), static_cast<std::streamsize>(bytes));
    if (!file) refuse(tensor, fmt::format("cannot be read from '{}'", place.file.string()));
  } else if (tensor.has_raw_data() && bytes > 0) {
    std::memcpy(values.data(), tensor.raw_data().data(), bytes);
  } else {
    std::copy(field.begin(), field.end(), values.begin());
  }
  return values;
}

}  // namespace

std::string type_name(int data_type) {
  return onnx::TensorProto::DataType_IsValid(data_type) ? onnx::TensorProto::DataType_Name(data_type)
                                                        : fmt::format("type {}", data_type);
}

Shape shape_of(const onnx::TensorProto& tensor) { return {tensor.dims().begin(), tensor.dims().end()}; }

ConstantData float_data(const TensorPointer& tensor, const fs::path& folder) {
  if (tensor->data_type() != onnx::TensorProto::FLOAT) {
    refuse(*tensor, fmt::format("is {}, and only float32 is supported", type_name(tensor->data_type())));
  }
  check_size<float>(*tensor, tensor->float_data(), folder);
  return [tensor, folder] { return read_values<float>(*tensor, tensor->float_data(), folder); };
}

std::vector<int64_t> integer_data(const onnx::TensorProto& tensor, const fs::path& folder) {
  if (tensor.data_type() != onnx::TensorProto::INT64) {
    refuse(tensor, fmt::format("is {}, where INT64 is needed", type_name(tensor.data_type())));
  }
  return read_values<int64_t>(tensor, tensor.int64_data(), folder);
}

TensorPointer tensor_of_constant(const onnx::NodeProto& node) {
  if (node.attribute_size() != 1) throw InputError("it needs exactly one attribute");
  const onnx::AttributeProto& value = node.attribute(0);
  const auto tensor = std::make_shared<onnx::TensorProto>(value.t());
  tensor->set_name(node.output(0));
  if (value.name() == "value") return tensor;
  const bool integers = value.name().starts_with("value_int");
  if (!integers && !value.name().starts_with("value_float")) {
    throw InputError(fmt::format("'{}' is not supported", value.name()));
  }
  tensor->set_data_type(integers ? onnx::TensorProto::INT64 : onnx::TensorProto::FLOAT);
  *tensor->mutable_int64_data() = value.ints();
  *tensor->mutable_float_data() = value.floats();
  if (value.name() == "value_int") tensor->add_int64_data(value.i());
  if (value.name() == "value_float") tensor->add_float_data(value.f());
  if (value.name().ends_with('s')) tensor->add_dims(value.ints_size() + value.floats_size());
  return tensor;
}

}  // namespace runnel::onnx_import
