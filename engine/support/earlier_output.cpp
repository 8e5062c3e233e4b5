#include "engine/support/earlier_output.h"

#include <fmt/format.h>

#include <algorithm>
#include <fstream>

#include "engine/support/error.h"

namespace runnel {

bool file_starts_with(const std::filesystem::path& path, std::string_view start) {
  std::error_code error;
  if (!std::filesystem::is_regular_file(path, error)) return false;
  std::string found(start.size(), '\0');
  return std::ifstream(path, std::ios::binary).read(found.data(), std::ssize(found)) && found == start;
}

void check_replaceable(const std::filesystem::path& path, std::string_view kind,
                       std::initializer_list<std::string_view> starts) {
  std::error_code error;
  if (!std::filesystem::is_regular_file(path, error) || std::filesystem::is_empty(path, error)) return;
  if (std::ranges::any_of(starts, [&](std::string_view start) { return file_starts_with(path, start); }))
    return;
  throw InputError(
      fmt::format("'{}' exists, and is not {} that Runnel wrote; choose another file, or remove it",
                  path.string(), kind));
}

}  // namespace runnel
