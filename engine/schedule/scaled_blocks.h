#pragma once

#include "engine/schedule/guard.h"

namespace runnel {

/// A float32 product with weights, restated as one of 16-bit integers. The sum is cut into blocks, and each
/// block of a row or a filter is scaled to a 2-norm at which no sum of products can overflow.
struct ScaledForm {
  std::vector<Stage> constants;  ///< They scale and round the weights.
  Stage scales;                  ///< For each block of each row of the input, what it is multiplied by.
  Stage input;                   ///< The rounded input. Both have the rows as their first axes.
  Stage alarm;                   ///< For each row, whether it cannot be scaled.
  std::vector<Axis> rows;
  Axis filter;  ///< Only the weights vary along it.
  PlainForm plain;
};

/// The weights of a float32 product that is large enough to gain, and reads few inputs more than once.
std::optional<Access> weights_to_scale(const Computation& computation, const Stage& stage);

/// Restates the stage if it has such weights, and they `may_round`.
std::optional<ScaledForm> restate_in_scaled_blocks(Computation& computation, const std::string& stage);

}  // namespace runnel
