#include "engine/import/onnx/tensors.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cstring>
#include <fstream>

namespace runnel::onnx_import {
namespace fs = std::filesystem;
namespace {

[[noreturn]] void refuse(const onnx::TensorProto& tensor, const std::string& reason) {
  throw InputError(fmt::format("tensor '{}' {}", tensor.name(), reason));
}

GraphValue describe(const onnx::TensorProto& tensor) {
  const std::string what = fmt::format("tensor '{}'", tensor.name());
  GraphValue value{
      tensor.name(), {tensor.dims().begin(), tensor.dims().end()}, type_of(tensor.data_type(), what)};
  check_shape_or_empty(value.shape, what);
  return value;
}

/// Calls `use` with the list in which a tensor without raw data keeps its type.
template <class Use>
auto with_field(const onnx::TensorProto& tensor, DataType type, const Use& use) {
  switch (type) {
    case DataType::Float32: return use(tensor.float_data());
    case DataType::Float64: return use(tensor.double_data());
    case DataType::Int64: return use(tensor.int64_data());
    case DataType::Uint32:
    case DataType::Uint64: return use(tensor.uint64_data());
    default: return use(tensor.int32_data());
  }
}

bool is_inside(const fs::path& file, const fs::path& folder) {
  const fs::path relative = file.lexically_relative(folder);
  return !relative.empty() && *relative.begin() != "..";
}

/// A link may lead to where the model's own link leads, as in the caches of model hubs, and nowhere else.
fs::path external_file(const onnx::TensorProto& tensor, const fs::path& location, const fs::path& model) {
  const auto refuse_outside = [&] {
    refuse(tensor,
           fmt::format("keeps its data in '{}', which is not inside the model's folder", location.string()));
  };
  const fs::path folder = fs::canonical(fs::absolute(model).parent_path());
  const fs::path named = (folder / location).lexically_normal();
  if (location.empty() || location.is_absolute() || !is_inside(named, folder)) refuse_outside();
  std::error_code error;
  fs::path file = fs::canonical(named, error);
  if (error) refuse(tensor, fmt::format("keeps its data in '{}': {}", named.string(), error.message()));
  if (!is_inside(file, folder) && !is_inside(file, fs::canonical(model).parent_path())) refuse_outside();
  return file;
}

/// Where a tensor's bytes are. An empty `file` means in the message itself.
struct Place {
  fs::path file;
  uint64_t offset = 0;
  uint64_t length = 0;
};

Place locate_external(const onnx::TensorProto& tensor, const fs::path& model, uint64_t bytes) {
  Place place{{}, 0, bytes};
  for (const onnx::StringStringEntryProto& entry : tensor.external_data()) {
    const std::string& text = entry.value();
    if (entry.key() == "location") place.file = text;
    if (entry.key() != "offset" && entry.key() != "length") continue;
    const auto parsed = std::from_chars(text.data(), text.data() + text.size(),
                                        entry.key() == "offset" ? place.offset : place.length);
    if (parsed.ec != std::errc()) refuse(tensor, fmt::format("has the {} '{}'", entry.key(), text));
  }
  place.file = external_file(tensor, place.file, model);
  std::error_code error;
  const uint64_t size = fs::file_size(place.file, error);
  if (error) refuse(tensor, fmt::format("keeps its data in '{}': {}", place.file.string(), error.message()));
  if (place.offset > size || bytes > size - place.offset) {
    refuse(tensor, fmt::format("reaches past the end of '{}', which may be cut short", place.file.string()));
  }
  return place;
}

Place locate(const onnx::TensorProto& tensor, const GraphValue& value, const fs::path& model) {
  const size_t width = facts_of(value.type).bytes;
  const auto count = static_cast<size_t>(element_count(value.shape));
  const size_t bytes = is_nibble(value.type) ? (count + 1) / 2 : count * width;
  Place place{{}, 0, tensor.raw_data().size()};
  if (tensor.data_location() == onnx::TensorProto::EXTERNAL) {
    place = locate_external(tensor, model, bytes);
  } else if (!tensor.has_raw_data()) {
    place.length = width * with_field(tensor, value.type,
                                      [](const auto& field) { return static_cast<size_t>(field.size()); });
  }
  if (place.length != bytes) {
    refuse(tensor, fmt::format("has {} bytes of data, but its shape needs {}", place.length, bytes));
  }
  return place;
}

void read_bytes(const onnx::TensorProto& tensor, DataType type, const Place& place, char* to) {
  if (!place.file.empty()) {
    std::ifstream file(place.file, std::ios::binary);
    file.seekg(static_cast<std::streamoff>(place.offset));
    file.read(to, static_cast<std::streamsize>(place.length));
    if (!file) refuse(tensor, fmt::format("cannot be read from '{}'", place.file.string()));
  } else if (tensor.has_raw_data()) {
    tensor.raw_data().copy(to, place.length);
  } else {
    const size_t width = facts_of(type).bytes;
    with_field(tensor, type, [&](const auto& field) {
      for (int at = 0; at < field.size(); ++at) {
        std::memcpy(to + static_cast<size_t>(at) * width, &field[at], width);
      }
    });
  }
}

/// Files hold two integers of four bits in each byte, the first in its low half.
void read_elements(const onnx::TensorProto& tensor, DataType type, const Place& place, std::span<char> to) {
  read_bytes(tensor, type, place, to.data());
  for (size_t at = to.size(); is_nibble(type) && at-- > 0;) {
    const unsigned half = static_cast<unsigned char>(to[at / 2]) >> (at % 2 * 4) & 15U;
    to[at] = static_cast<char>(type == DataType::Int4 && half >= 8 ? half - 16 : half);
  }
}

}  // namespace

DataType type_of(int64_t code, const std::string& what) {
  if (const std::optional<DataType> type = type_with_onnx_code(code)) return *type;
  const auto number = static_cast<int>(code);
  throw InputError(fmt::format("{} has the unsupported type {}", what,
                               onnx::TensorProto::DataType_IsValid(number)
                                   ? onnx::TensorProto::DataType_Name(number)
                                   : std::to_string(code)));
}

HostTensor read_proto(const onnx::TensorProto& tensor, const fs::path& model) {
  const GraphValue value = describe(tensor);
  const Place place = locate(tensor, value, model);
  HostTensor result{value.shape, value.type,
                    std::string(element_count(value.shape) * size_of(value.type), '\0')};
  read_elements(tensor, value.type, place, result.bytes);
  return result;
}

GraphValue constant_value(const TensorPointer& tensor, const fs::path& model) {
  GraphValue value = describe(*tensor);
  const Place place = locate(*tensor, value, model);
  value.constant = Constant::stored(
      element_count(value.shape), value.type,
      [=, type = value.type](std::span<char> to) { read_elements(*tensor, type, place, to); });
  return value;
}

// The indices are either row-major positions, or one row of coordinates for each value.
GraphValue constant_value(const onnx::SparseTensorProto& tensor, const fs::path& model) {
  GraphValue value = describe(tensor.values());
  value.shape.assign(tensor.dims().begin(), tensor.dims().end());
  check_shape(value.shape, fmt::format("tensor '{}'", value.name));
  const std::vector<Exact> listed = read_proto(tensor.values(), model).elements<Exact>();
  const std::vector<double> indices = read_proto(tensor.indices(), model).doubles();
  const Shape sizes = tensor.indices().dims_size() == 1 ? Shape{element_count(value.shape)} : value.shape;
  if (indices.size() != listed.size() * sizes.size()) {
    refuse(tensor.values(), "lacks an index for each value");
  }
  HostTensor dense{value.shape, value.type,
                   std::string(element_count(value.shape) * size_of(value.type), '\0')};
  auto index = indices.begin();
  for (const Exact element : listed) {
    int64_t offset = 0;
    for (const int64_t size : sizes) {
      if (!(*index >= 0 && *index < static_cast<double>(size))) {
        refuse(tensor.values(), "has an index outside its shape");
      }
      offset = offset * size + static_cast<int64_t>(*index++);
    }
    store_element(dense.bytes.data(), offset, value.type, element);
  }
  value.constant = Constant::held(std::move(dense));
  return value;
}

}  // namespace runnel::onnx_import
