#pragma once

#include "engine/tensor/computation.h"

/// Ways of evaluating an expression that lose less than the way in which it is written. They leave a task and
/// its key alone, and apply where it is lowered or folded.
namespace runnel {

/// `log(1 + x)`, `exp(x) - 1`, `1 + erf(x)` and `1 + tanh(x)` round to 0 long before their true values do.
/// Each becomes a function that keeps its relative accuracy there. Gives nothing if `value` has none of them.
std::optional<Value> without_cancellation(const Value& value);

/// Whether the stage divides its sum by the number of terms, or multiplies it by the reciprocal.
bool takes_mean(const Stage& stage);

/// The stage with `without_cancellation` applied. With `exact_mean`, a division also takes the place of that
/// reciprocal, which is rounded: 41 x (1 / 41) is not 1.
Stage made_accurate(Stage stage, bool exact_mean);

}  // namespace runnel
