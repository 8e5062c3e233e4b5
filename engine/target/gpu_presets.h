#pragma once

#include "engine/target/target.h"

namespace runnel {

/// Published facts of common GPUs, by the name that follows "cuda:".
const std::vector<std::pair<std::string, Target>>& gpu_presets();

/// Ignores letter case, spaces, hyphens and underscores. Throws `InputError` that lists the presets.
Target gpu_preset(const std::string& name);

}  // namespace runnel
