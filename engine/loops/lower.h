#pragma once

#include "engine/loops/nest.h"

namespace runnel {

/// The symbolic loop nest of `computation` under `steps`. Its only free symbols are the knobs.
LoopNest lower(const Computation& computation, const std::vector<Step>& steps);

}  // namespace runnel
