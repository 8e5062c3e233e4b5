#pragma once

#include <filesystem>
#include <memory>

#include "engine/cost/network.h"

namespace runnel {

/// A trainer for the current features. The first call opens the LibTorch module, and throws
/// `SystemError` if that is missing.
std::unique_ptr<Trainer> open_trainer(uint64_t seed);

/// Opens that module ahead of its first use, which takes about a second. If that fails, `open_trainer` says
/// why.
bool preload_trainer();

/// Networks whose outputs are averaged.
using Ensemble = std::vector<Network>;

/// docs/formats.md describes the file.
void save_ensemble(const Ensemble& networks, const std::filesystem::path& path);
/// Throws `InputError` if the file is damaged, or was trained on another version of the features.
Ensemble load_ensemble(const std::filesystem::path& path);

}  // namespace runnel
