#pragma once

#include "engine/loops/nest.h"

/// The tail policies that change a stage's loops. Accumulators live from loop `accumulate_from` inward.
namespace runnel {

/// Makes the trips of each register tile depend on one peeled size for each axis. Returns the peels,
/// without bodies, by the position of the loop that each belongs just outside. Spatial tails are decided
/// once for the whole tile, outside the reduction.
std::map<size_t, std::vector<Peel>> peel_tails(std::vector<Loop>& loops, size_t accumulate_from);

/// Makes the spatial loops run whole tiles. Returns the loops for the write-back, in which the innermost
/// level of each axis stops at its end.
std::vector<Loop> overrun_tails(std::vector<Loop>& loops, size_t accumulate_from);

}  // namespace runnel
