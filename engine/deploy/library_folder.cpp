#include "engine/deploy/library_folder.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "engine/support/earlier_output.h"
#include "engine/support/error.h"
#include "engine/support/files.h"
#include "engine/support/hash.h"

namespace runnel {
namespace fs = std::filesystem;
namespace {

/// Empty if it is no regular file. Weights count by their kind alone, so that an export mends damaged ones.
std::string hash_of_file(const fs::path& file) {
  std::error_code error;
  if (!fs::is_regular_file(file, error)) return {};
  if (file_starts_with(file, kLibraryWeightsStart)) return "weights";
  return fmt::format("{:016x}", stable_hash(read_file(file)));
}

/// Null unless the folder has one that Runnel wrote.
nlohmann::json manifest_in(const fs::path& folder) {
  std::error_code error;
  if (!fs::is_regular_file(folder / kLibraryManifest, error)) return {};
  nlohmann::json manifest = nlohmann::json::parse(read_file(folder / kLibraryManifest), nullptr, false);
  for (const char* key : {"name", "target", "device", "inputs", "outputs", "tuned_kernels", "tasks"}) {
    if (!manifest.contains(key)) return {};
  }
  return manifest["name"].is_string() ? std::move(manifest) : nlohmann::json();
}

/// For a manifest that lists no files.
FileHashes usual_files(const fs::path& folder, const std::string& name) {
  FileHashes files{{name + ".weights", "weights"}};
  for (const std::string& file : std::vector<std::string>{
           name + ".h", "lib" + name + ".a", "lib" + name + ".so", "example.c", "generate.py",
           "CMakeLists.txt", "src/" + name + ".c", "src/plan.h", "src/kernels.s", "src/kernels.cu"}) {
    if (std::string hash = hash_of_file(folder / file); !hash.empty()) files[file] = std::move(hash);
  }
  return files;
}

}  // namespace

FileHashes hash_files(const fs::path& folder) {
  FileHashes files;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder)) {
    if (entry.is_regular_file()) files[entry.path().lexically_relative(folder)] = hash_of_file(entry);
  }
  return files;
}

FileHashes exported_files(const fs::path& folder) {
  std::error_code error;
  if (!fs::exists(folder, error) || (fs::is_directory(folder, error) && fs::is_empty(folder, error)))
    return {};
  const nlohmann::json manifest = manifest_in(folder);
  if (manifest.is_null()) {
    throw InputError(
        fmt::format("'{}' exists, and is neither an empty folder nor an earlier export", folder.string()));
  }
  if (!manifest.contains("files")) return usual_files(folder, manifest["name"]);
  FileHashes files;
  for (const auto& entry : manifest["files"].items()) {
    if (entry.value().is_string() && fs::exists(folder / entry.key(), error))
      files[entry.key()] = entry.value();
  }
  return files;
}

void check_nothing_is_lost(const fs::path& folder, const FileHashes& exported, const FileHashes& fresh) {
  for (const auto& [file, hash] : fresh) {
    const fs::path place = folder / file;
    std::error_code error;
    if (!fs::exists(fs::symlink_status(place, error))) continue;
    const std::string found = hash_of_file(place);
    const bool is_listed = exported.contains(file);
    if (is_listed && (found == exported.at(file) || found == hash)) continue;
    throw InputError(
        fmt::format("the export would overwrite '{}', which {}; move it away, or choose another folder",
                    place.string(), is_listed ? "has changed since it was exported" : "no export wrote"));
  }
}

}  // namespace runnel
