#pragma once

/// What a logged split of a task's range means.

#include "engine/loops/nest.h"
#include "sessions/log/records.h"

namespace runnel {

/// The one number along which a range is split: the task's named size, or with several, the product of the
/// lengths of its main axes that vary.
Formula scale_of(const Computation& computation);

/// The part that serves these sizes.
const RangeSplit::Part& part_at(const RangeSplit& split, const Task& task, const SizeValues& sizes);

/// 1 at the sizes that one of the split's trials serves, and otherwise 0.
Formula served_by(const RangeSplit& split, const Task& task, int trial);

/// Two specialised nests of one task can share their packed constants if this text is the same.
std::string packing_of(const LoopNest& nest);

}  // namespace runnel
