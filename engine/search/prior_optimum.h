#pragma once

#include "engine/search/space.h"

namespace runnel {

/// Where the prior is asked about a range: at both ends and in the middle. These follow from the range alone,
/// and not from a session's typical sizes.
std::vector<SizeValues> probe_sizes(const NamedSizes& sizes);

struct PriorOptimum {
  KnobValues knobs;
  double ms;  ///< The geometric mean over the sizes. It is infinite if the knobs are not legal.
};

/// The best point that the prior alone finds from a sketch's preferred knobs, in a few milliseconds. It needs
/// no network, no timing and no random number, so it is the same in every run.
PriorOptimum prior_optimum(const SketchSpace& space, const std::vector<SizeValues>& sizes);
inline PriorOptimum prior_optimum(const SketchSpace& space) {
  return prior_optimum(space, probe_sizes(space.nest().sizes));
}

/// The best of those over all sketches, at the sizes that the space is judged at, and its milliseconds.
std::pair<Schedule, double> prior_pick(const SearchSpace& space);

}  // namespace runnel
