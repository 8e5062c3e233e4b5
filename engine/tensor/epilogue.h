#pragma once

#include "engine/tensor/computation.h"

namespace runnel {

/// Whether `consumer` is one stage without a reduction that reads `input` only at the element that
/// it writes, so that it can become the epilogue of whatever produces `input`.
bool is_epilogue_of(const Computation& consumer, const std::string& input);

/// `producer`, with `consumer` applied to each output element before it is stored. The arguments are
/// the producer's, then the consumer's without `input`. Requires `is_epilogue_of(consumer, input)`.
Computation append_epilogue(Computation producer, const Computation& consumer, const std::string& input);

}  // namespace runnel
