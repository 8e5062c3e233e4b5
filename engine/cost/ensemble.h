#pragma once

#include <filesystem>
#include <memory>

#include "engine/cost/network.h"

namespace runnel {

/// Networks whose outputs are averaged.
using Ensemble = std::vector<Network>;

/// docs/formats.md describes the file.
void save_ensemble(const Ensemble& networks, const std::filesystem::path& path);
/// Throws `InputError` if the file is damaged, or was trained on another version of the features.
Ensemble load_ensemble(const std::filesystem::path& path);

}  // namespace runnel
