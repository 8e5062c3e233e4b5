#pragma once

#include "engine/loops/nest.h"

namespace runnel {

/// Throws `InternalError` unless `nest` keeps the rules that nest.h states: every symbol is a knob or
/// is bound exactly once, accesses fit their buffers, and each kind of loop is where it may be.
void verify(const LoopNest& nest, const std::set<std::string>& knobs);

}  // namespace runnel
