#pragma once

#include "engine/loops/placement.h"

namespace runnel {

/// The level of a reduction that is bound to GPU threads, or null. Each of its values is one slice.
const Counter* slices_of(const PlacedStage& stage);

/// Where the slices of a block meet: an array in shared memory with the block's tile for each.
struct SliceExchange {
  Buffer buffer;
  Access own;   ///< The place of a thread's current accumulator.
  Block merge;  ///< All threads together reduce over the slices, and store the results.
};

/// `total` is a register. `stage` must have slices.
SliceExchange exchange_slices(const Placement& placement, const PlacedStage& stage, const std::string& buffer,
                              const Access& total);

}  // namespace runnel
