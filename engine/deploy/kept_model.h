#pragma once

#include <optional>

#include "engine/support/draft_folder.h"
#include "engine/support/files.h"

/// A model that is compiled again and again must stay the same, whatever becomes of its files. So it is kept
/// as one file of the caller's. Both ends are of one build, so that is no stored format.
namespace runnel {

/// Copies an ONNX model and its external data into `copy`.
void keep_model(const std::filesystem::path& model, const std::filesystem::path& copy);

/// Such a copy as a model that can be imported, for as long as the object lives.
class KeptModel {
 public:
  explicit KeptModel(const std::filesystem::path& copy);

  const std::filesystem::path& path() const { return path_; }

 private:
  MemoryFile alone_;
  std::optional<DraftFolder> folder_;  ///< External data must lie in a folder with its model.
  std::filesystem::path path_;
};

}  // namespace runnel
