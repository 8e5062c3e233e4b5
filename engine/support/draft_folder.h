#pragma once

#include "engine/support/janitor.h"

namespace runnel {

/// A hidden folder in which files are made before they move into place. It never outlives the process.
class DraftFolder {
 public:
  /// Throws `InputError` if nothing can be written at `destination`.
  explicit DraftFolder(const std::filesystem::path& destination);
  ~DraftFolder();

  std::filesystem::path operator/(const std::string& file) const { return root_ / "new" / file; }

  /// Other files at the destination stay. If this throws, the destination has all its old files back. The
  /// file `last` is new only once all others are.
  void move_into_place(const std::string& last = {}) const;

 private:
  std::filesystem::path destination_;
  std::filesystem::path root_;
  Leftover leftover_;
};

}  // namespace runnel
