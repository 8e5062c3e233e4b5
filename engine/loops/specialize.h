#pragma once

#include "engine/loops/nest.h"

namespace runnel {

/// The nest with every knob replaced by its value. Loops of one iteration, and the tails, branches,
/// bounds checks and buffers that the values make needless, are gone. The result is verified.
LoopNest specialize(const LoopNest& nest, const Bindings& knobs);

}  // namespace runnel
