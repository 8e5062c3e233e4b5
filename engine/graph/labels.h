#pragma once

#include "engine/graph/partition.h"

/// A task's label says what it computes, whichever way the model spells that.
namespace runnel {

/// Finds the nodes that together compute a GELU, a SiLU, a LayerNorm or an RMSNorm of one value, and gives
/// them that function's caption. It goes by their results on sample inputs, so it must come before fusion.
void caption_spelled_functions(Graph& graph);

/// The label of a finished kernel. It starts with the type of its main operand, unless that is float32.
std::string label_of(const Node& node);

/// The coarsest numbers that its products multiply: "weights4" or "weights8" for whole weights beside others,
/// "int8", "int16", "bfloat16", "float16" or "tf32". It is "exact" for float32, and without a product.
std::string arithmetic_of(const Computation& computation);

/// Numbers the labels that several tasks share, as in "Softmax, 8x64 (2)". The tasks that the model runs have
/// the first pick.
void distinguish_labels(std::vector<Task>& tasks);

}  // namespace runnel
