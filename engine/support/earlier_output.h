#pragma once

#include <filesystem>
#include <initializer_list>
#include <string_view>

namespace runnel {

/// Whether `path` is a regular file that starts with these bytes.
bool file_starts_with(const std::filesystem::path& path, std::string_view start);

/// An output takes the place of an earlier one of its kind, and of no other data. Throws `InputError` if
/// `path` is a file with content that has none of the `starts`. `kind` is such as "an HTML report".
void check_replaceable(const std::filesystem::path& path, std::string_view kind,
                       std::initializer_list<std::string_view> starts);

}  // namespace runnel
