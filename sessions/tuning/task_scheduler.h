#pragma once

#include "engine/search/space.h"
#include "sessions/log/bound.h"

namespace runnel {

struct OpenTask {
  size_t index;
  double roofline_ms;  ///< 0 if it is not known.
};

/// What each sketch of a space has to do.
std::vector<Work> works_in(const Task& task, const SearchSpace& space);

/// A latency that no schedule of the task is expected to beat: the least bound of any of its sketches. It is
/// 0 once a kernel has corrected the roof that sets it, since nothing then says how high that roof really is.
double roofline_ms(const SessionState& state, size_t task, const std::vector<Work>& works);

/// The index of the task that gets the next round. Each has one round first, the most costly first. After
/// that it is the one that should shorten the whole model most for each second; see docs/method.md.
size_t pick_task(const SessionState& state, const std::vector<OpenTask>& candidates);

}  // namespace runnel
