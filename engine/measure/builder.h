#pragma once

#include "engine/loops/nest.h"
#include "engine/runtime/kernel_image.h"
#include "engine/target/target.h"

namespace runnel {

struct Build {
  std::optional<KernelImage> image;
  std::string error;  ///< The compiler's complaint, if there is no image.
  double milliseconds = 0;
};

/// Compiles concrete nests on all cores, and returns only when all are done: a running compiler
/// would spoil a timing. Any failure but a rejected kernel is thrown. Once `should_stop` says so, the rest
/// get no image.
std::vector<Build> build_all(const std::vector<LoopNest>& nests, const Target& target,
                             const std::function<bool()>& should_stop = {});

}  // namespace runnel
