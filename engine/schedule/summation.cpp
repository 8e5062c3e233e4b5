#include "engine/schedule/summation.h"

#include <algorithm>

#include "engine/formula/rewrite.h"
#include "engine/schedule/structure.h"
#include "engine/tensor/accuracy.h"
#include "engine/tensor/typing.h"

namespace runnel {
namespace {

/// Without reuse a sum waits for memory, and doubles cost little.
constexpr double kMaxFloatSumLength = 4096;
constexpr double kMaxPoolWindow = 256;

/// Whether some index moves with both a result's position and the reduction, as a pool's does.
bool has_sliding_window(const Stage& stage) {
  for (const Access& access : loads_of(stage.term)) {
    for (const Formula& index : access.indices) {
      const auto moves_it = [&](const Axis& axis) { return mentions(index, axis.name); };
      if (std::ranges::any_of(stage.axes, moves_it) && std::ranges::any_of(stage.reduce_axes, moves_it)) {
        return true;
      }
    }
  }
  return false;
}

/// Nothing is subtracted from a mean of squares, so its rounding does no harm.
bool is_square(const Value& term) {
  return term.op() == ValueOp::Mul && to_string(term[0]) == to_string(term[1]);
}

}  // namespace

bool sums_in_doubles(const std::vector<Tensor>& tensors, const Stage& stage) {
  if (!stage.reduces() || stage.reducer != Reducer::Sum || is_integer(reduction_type(tensors, stage)))
    return false;
  const double terms = point_count(stage.reduce_axes);
  if (terms > (is_product(stage) ? kMaxFloatProductLength : kMaxFloatSumLength)) return true;
  const bool is_pool = terms <= kMaxPoolWindow && has_sliding_window(stage);
  return takes_mean(stage) && !is_product(stage) && !is_pool && !is_square(stage.term);
}

}  // namespace runnel
