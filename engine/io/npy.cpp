#include "engine/io/npy.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <minizip/unzip.h>

#include <algorithm>
#include <array>
#include <charconv>

#include "engine/support/error.h"
#include "engine/support/files.h"

namespace runnel {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";

/// What follows `key` and its colon in the header, which is a Python dictionary.
std::string_view field(std::string_view header, std::string_view key) {
  const size_t start =
      header.find_first_not_of("'\": ", std::min(header.find(key), header.size()) + key.size());
  if (start == std::string_view::npos) throw InputError(fmt::format("its header lacks '{}'", key));
  return header.substr(start);
}

Shape parse_shape(std::string_view text) {
  if (!text.starts_with('(') || text.find(')') == std::string_view::npos) {
    throw InputError("its shape is unreadable");
  }
  text = text.substr(1, text.find(')') - 1);
  Shape shape;
  for (size_t at = 0; (at = text.find_first_not_of(", L", at)) != std::string_view::npos;) {
    int64_t size = 0;
    const auto [end, error] = std::from_chars(text.data() + at, text.data() + text.size(), size);
    shape.emplace_back(size);
    if (error != std::errc()) throw InputError("its shape is unreadable");
    at = static_cast<size_t>(end - text.data());
  }
  check_shape_or_empty(shape, "the array");
  return shape;
}

std::string to_row_major(const HostTensor& column_major) {
  const Shape strides = strides_of(column_major.shape);
  const size_t width = facts_of(column_major.type).bytes;
  std::string bytes = column_major.bytes;
  for (size_t at = 0; at < bytes.size() / width; ++at) {
    auto rest = static_cast<int64_t>(at);
    int64_t offset = 0;
    for (size_t d = 0; d < strides.size(); ++d) {
      offset += rest % column_major.shape[d] * strides[d];
      rest /= column_major.shape[d];
    }
    column_major.bytes.copy(&bytes[static_cast<size_t>(offset) * width], width, at * width);
  }
  return bytes;
}

HostTensor parse_npy(std::string_view file) {
  if (!file.starts_with(kMagic)) throw InputError("it is no NumPy array");
  // The magic, two version bytes, then the header's length: two bytes in version 1, four later.
  const size_t length_at = kMagic.size() + 2;
  if (file.size() < length_at + 4) throw InputError("it is cut short");
  const size_t header_at = length_at + (file[kMagic.size()] == 1 ? 2 : 4);
  size_t length = 0;
  for (size_t at = header_at; at-- > length_at;) length = length * 256 + static_cast<unsigned char>(file[at]);
  if (length > file.size() - header_at) throw InputError("it is cut short");
  const std::string_view header = file.substr(header_at, length);
  const std::string_view data = file.substr(header_at + length);

  std::string_view type = field(header, "descr");
  type = type.substr(0, type.find_first_of("'\""));
  const auto facts =
      std::ranges::find(data_types(), type.substr(type.empty() ? 0 : 1), &TypeFacts::numpy_code);
  if (type.size() != 3 || facts == data_types().end()) {
    throw InputError(fmt::format("its type '{}' is not supported", type));
  }
  HostTensor tensor{parse_shape(field(header, "shape")), facts->type, std::string(data)};
  const size_t needed = static_cast<size_t>(element_count(tensor.shape)) * facts->bytes;
  if (data.size() != needed) {
    throw InputError(fmt::format("it has {} bytes of data, and its shape needs {}", data.size(), needed));
  }
  for (size_t at = 0; type[0] == '>' && at < needed; at += facts->bytes) {
    std::reverse(&tensor.bytes[at], &tensor.bytes[at + facts->bytes]);
  }
  if (field(header, "fortran_order").starts_with("True")) tensor.bytes = to_row_major(tensor);
  return tensor;
}

/// The name and the content of the entry at which the archive stands.
std::pair<std::string, std::string> read_entry(unzFile archive) {
  std::array<char, UINT16_MAX + 1> buffer{};
  unzGetCurrentFileInfo64(archive, nullptr, buffer.data(), UINT16_MAX, nullptr, 0, nullptr, 0);
  std::pair<std::string, std::string> entry{buffer.data(), {}};
  int count = unzOpenCurrentFile(archive);
  while (count >= 0 && (count = unzReadCurrentFile(archive, buffer.data(), UINT16_MAX)) > 0)
    entry.second.append(buffer.data(), count);
  if (count < 0 || unzCloseCurrentFile(archive) != UNZ_OK) throw InputError("it is damaged");
  return entry;
}

}  // namespace

std::map<std::string, HostTensor> read_npz(const std::filesystem::path& path) {
  open_to_read(path);
  const std::shared_ptr<void> archive(unzOpen64(path.c_str()), unzClose);
  std::map<std::string, HostTensor> arrays;
  std::string where;
  try {
    if (!archive) throw InputError("it is no .npz file, or is cut short");
    for (int status = unzGoToFirstFile(archive.get()); status == UNZ_OK;
         status = unzGoToNextFile(archive.get())) {
      auto [name, content] = read_entry(archive.get());
      if (name.ends_with(".npy")) name.resize(name.rfind('.'));
      where = fmt::format("the array '{}' in ", name);
      arrays.emplace(name, parse_npy(content));
      where.clear();
    }
  } catch (const InputError& error) {
    throw InputError(fmt::format("cannot read {}'{}': {}", where, path.string(), error.what()));
  }
  return arrays;
}

HostTensor read_tensor(const std::filesystem::path& path) {
  const std::string file = read_file(path);
  if (!file.starts_with(kMagic)) return read_onnx_tensor(path);
  try {
    return parse_npy(file);
  } catch (const InputError& error) {
    throw InputError(fmt::format("cannot read '{}': {}", path.string(), error.what()));
  }
}

void write_npy(const std::filesystem::path& path, const HostTensor& tensor) {
  constexpr size_t kPrefixBytes = kMagic.size() + 4;
  constexpr size_t kAlignment = 64;
  std::string header = fmt::format("{{'descr': '<{}', 'fortran_order': False, 'shape': ({}{}), }}",
                                   facts_of(tensor.type).numpy_code, fmt::join(tensor.shape, ", "),
                                   tensor.shape.size() == 1 ? "," : "");
  header.append(kAlignment - 1 - (kPrefixBytes + header.size()) % kAlignment, ' ');
  header += '\n';
  std::string file(kMagic);
  file += {1, 0, static_cast<char>(header.size() % 256), static_cast<char>(header.size() / 256)};
  file += header;
  write_file(path, file + tensor.bytes);
}

GivenInputs read_given_inputs(const std::vector<std::string>& items) {
  GivenInputs given;
  for (const std::string& item : items) {
    // A name may hold the sign too, so the file is the longest ending that exists.
    std::error_code error;
    size_t start = 0;
    while (!std::filesystem::exists(item.substr(start), error) &&
           item.find('=', start) != std::string::npos) {
      start = item.find('=', start) + 1;
    }
    given.add(item.substr(0, start == 0 ? 0 : start - 1), item.substr(start),
              [file = item.substr(start)] { return read_tensor(file); });
  }
  return given;
}

}  // namespace runnel
