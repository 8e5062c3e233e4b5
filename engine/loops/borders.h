#pragma once

#include "engine/loops/nest.h"

namespace runnel {

/// Moves the bounds checks of a concrete CPU nest out of its inner loops. A tile that lies wholly inside its
/// tensors gets a version without them, and a reduction step that reads only padding is skipped.
LoopNest split_borders(LoopNest nest);

}  // namespace runnel
