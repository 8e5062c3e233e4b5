#pragma once

#include "engine/graph/partition.h"

namespace runnel {

/// A layer of the kinds that networks are made of, with sizes, layout and epilogue drawn from the seed. The
/// kinds take turns by `number`.
Task generate_task(size_t number, uint64_t seed, const Target& target);

}  // namespace runnel
