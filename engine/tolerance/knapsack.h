#pragma once

#include "engine/graph/choice.h"

namespace runnel {

/// What a layer's option costs and takes.
struct Price {
  double ms;
  std::vector<double>
      squares;  ///< Of the error that it brings to each output. Those of several layers add up.
};

/// Orders the changes of method from the exact model, each layer's first option, to the fastest.
///
/// Relaxed to shares of each option, both the time and the squares are linear in the choice. So the steepest
/// way down runs along an edge, until one layer has changed its method wholly, and no step needs rounding.
/// For one output, each point on the way is the fastest for its error.
std::vector<Choice::Step> descend_choices(const std::vector<std::vector<Price>>& layers);

}  // namespace runnel
