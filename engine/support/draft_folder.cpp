#include "engine/support/draft_folder.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdio>
#include <random>

#include "engine/support/error.h"
#include "engine/support/files.h"

namespace runnel {
namespace fs = std::filesystem;
namespace {

/// On the destination's file system, so that moving is renaming.
fs::path root_for(const fs::path& destination) {
  std::error_code error;
  std::random_device random;
  return (fs::is_directory(destination, error) ? destination : destination.parent_path()) /
         fmt::format(".export-{:08x}{:08x}", random(), random());
}

void move(const fs::path& from, const fs::path& to) {
  if (std::rename(from.c_str(), to.c_str()) != 0) throw_errno(fmt::format("cannot write '{}'", to.string()));
}

}  // namespace

DraftFolder::DraftFolder(const fs::path& destination)
    : destination_(fs::absolute(destination / "").parent_path()),
      root_(root_for(destination_)),
      leftover_(root_) {
  std::error_code error;
  fs::create_directories(root_ / "new", error);
  if (error)
    throw InputError(fmt::format("cannot write in '{}': {}", root_.parent_path().string(), error.message()));
}

DraftFolder::~DraftFolder() {
  std::error_code error;
  fs::remove_all(root_, error);
}

void DraftFolder::move_into_place(const std::string& last) const {
  const fs::path made = root_ / "new";
  std::vector<fs::path> files;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(made)) {
    sync_path(entry);
    if (!entry.is_directory()) files.push_back(entry.path().lexically_relative(made));
  }
  std::ranges::partition(files, [&](const fs::path& file) { return file != last; });
  if (!fs::exists(destination_)) {
    move(made, destination_);
    return sync_path(destination_.parent_path());
  }
  const auto backup_of = [&](size_t file) { return root_ / std::to_string(file); };
  for (size_t file = 0; file < files.size(); ++file) {
    const fs::path place = destination_ / files[file];
    fs::create_directories(place.parent_path());
    std::error_code error;
    if (fs::exists(place)) fs::create_hard_link(place, backup_of(file), error);
    if (error) fs::copy_file(place, backup_of(file));
  }
  size_t moved = 0;
  try {
    for (; moved < files.size(); ++moved) move(made / files[moved], destination_ / files[moved]);
  } catch (const SystemError&) {
    while (moved-- > 0) {
      std::error_code error;
      fs::rename(backup_of(moved), destination_ / files[moved], error);
      if (error) fs::remove(destination_ / files[moved], error);
    }
    throw;
  }
  sync_path(destination_);
}

}  // namespace runnel
