#pragma once

#include "engine/search/space.h"
#include "sessions/log/state.h"

namespace runnel {

struct OpenTask {
  size_t index;
  double roofline_ms;
};

/// A latency that no schedule of the task is expected to beat: that of its arithmetic at the best rate of any
/// sketch, or of fetching weights that are in no cache.
double roofline_ms(const Task& task, const SearchSpace& space, const DeviceLimits& limits);

/// The index of the task that gets the next round. Each has one round first, the most costly first. After
/// that it is the one that should shorten the whole model most for each second; see docs/method.md.
size_t pick_task(const SessionState& state, const std::vector<OpenTask>& candidates);

}  // namespace runnel
