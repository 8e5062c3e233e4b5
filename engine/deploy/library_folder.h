#pragma once

#include <filesystem>
#include <map>
#include <string>

/// Which files of a folder an export may replace: those that an earlier one wrote, and nobody has changed.
namespace runnel {

constexpr const char* kLibraryManifest = "export.json";
constexpr const char* kLibraryWeightsStart = "runnel library weights ";

/// A hash of each file's content, by its path within the folder. The manifest has these as `files`.
using FileHashes = std::map<std::string, std::string>;

/// All files of a new export.
FileHashes hash_files(const std::filesystem::path& folder);

/// What earlier exports wrote there. Throws `InputError` unless the folder is new, empty or such an export.
FileHashes exported_files(const std::filesystem::path& folder);

/// Throws `InputError` if one of the `fresh` files would replace something other than an `exported` one.
void check_nothing_is_lost(const std::filesystem::path& folder, const FileHashes& exported,
                           const FileHashes& fresh);

}  // namespace runnel
