#pragma once

#include "engine/schedule/sketch.h"

namespace runnel {

std::vector<Sketch> cpu_sketches(const Computation& computation, const InstructionSet& isa);
std::vector<Sketch> gpu_sketches(const Computation& computation);

}  // namespace runnel
