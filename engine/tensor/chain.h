#pragma once

#include "engine/tensor/computation.h"

namespace runnel {

/// A kernel that is to become some stages of a larger one.
struct Link {
  Computation computation;
  std::string name;  ///< For its output.
  /// For each argument: the earlier link whose output it is, if any.
  std::vector<std::optional<size_t>> sources;
};

/// The stages of all links, with the last one's output. Every temporary has one dimension for each axis of
/// its stage, and an axis that walks along such a dimension has the same name as the axis that wrote it. The
/// arguments are those without a source, in order. Gives nothing if a read cannot be put that way.
std::optional<Computation> chain_of(const std::vector<Link>& links);

}  // namespace runnel
