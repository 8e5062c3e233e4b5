#pragma once

#include "sessions/state.h"

namespace runnel {

/// The task among `candidates` that gets the next round. Each has one round first, the most costly
/// first. After that it is the one whose round should shorten the whole model most; see docs/method.md.
size_t pick_task(const SessionState& state, const std::vector<size_t>& candidates);

}  // namespace runnel
