#pragma once

#include "engine/codegen/cuda/expression.h"

/// The statements that copy from global to shared memory.
namespace runnel::cuda_codegen {

/// One statement that copies all lanes of a vector loop at once, if the source is contiguous and provably
/// aligned, and either all lanes or none are inside it. With `ahead` the copy may be asynchronous.
std::optional<std::string> vector_fetch(const LoopNest& nest, const ExpressionPrinter& printer,
                                        const Loop& loop, bool ahead);

/// An asynchronous copy of one element, if `store` is a copy that pads with zeros or not at all.
std::optional<std::string> asynchronous_fetch(const ExpressionPrinter& printer, const Store& store,
                                              int64_t width = 1);

}  // namespace runnel::cuda_codegen
