#pragma once

#include "engine/loops/nest.h"

namespace runnel {

/// The buffers, then each region as indented pseudo-code. Works on symbolic and concrete nests.
std::string to_string(const LoopNest& nest);

}  // namespace runnel
