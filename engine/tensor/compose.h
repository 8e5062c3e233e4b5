#pragma once

#include "engine/tensor/computation.h"

/// Joining a producer with the consumer that reads its output as `input`. The two may see that memory under
/// different shapes. Both give nothing if the two cannot be joined.
namespace runnel {

/// One stage without a reduction.
bool is_elementwise(const Computation& computation);

/// The consumer is applied to each of the producer's results before that is stored. It must be elementwise
/// and read each element of `input` once, at a position that is linear in the producer's axes.
/// The producer's arguments come first.
std::optional<Computation> append_epilogue(const Computation& producer, const Computation& consumer,
                                           const std::string& input);

/// Each read of `input` becomes the expression of the producer, which must be elementwise. That needs reads
/// whose indices stay linear. Those of a stage that does not reduce may leave the
/// tensor. The producer's arguments take the place of `input`.
std::optional<Computation> inline_producer(const Computation& producer, const Computation& consumer,
                                           const std::string& input);

}  // namespace runnel
