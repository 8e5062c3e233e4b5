#pragma once

#include <string>
#include <vector>

#include "engine/target/target.h"

/// Letting the products of a float32 model round their operands. Sums stay float32.
namespace runnel {

struct Graph;
struct Node;
struct Task;

enum class Precision : uint8_t { Full, Tf32, Bfloat16, Float16 };

/// In the order of the enumerators.
const std::vector<std::string>& precision_names();
const std::string& name_of(Precision precision);
/// Throws `InputError` that lists the names.
Precision precision_named(const std::string& name);

/// That of the node's rounding, or else the graph's.
Precision precision_of(const Graph& graph, const Node& node);

/// Stores a 16-bit float between two kernels as float32, unless a product reads it that has weights or a
/// matrix instruction. Attention's scores, above all, would lose too much.
void widen_halves(Graph& graph, const Target& target);

/// Rounds the operands of each product that a matrix instruction of the target then does. Weights are stored
/// rounded, and so is a value that only such products read.
void round_products(Graph& graph, const Target& target);

/// Whether the target has no instruction for a precision below float32's, but one for 16-bit integers. In
/// scaled blocks, those are more exact than each such precision.
bool takes_integers(Precision precision, const Target& target);
/// Gives weights the `Leeway` that they, the precision and the target allow.
void grant_leeway(Graph& graph, const Target& target);

/// A sentence for the user if the target has no instruction that serves the precision, or is a GPU that has
/// none for the narrow operands of a product among `tasks`. Otherwise it is empty.
std::string precision_notice(Precision precision, const Target& target, const std::vector<Task>& tasks);

/// The narrowest numbers that the graph's kernels work with: "quantised", "bfloat16", "float16" or "float32".
std::string narrowest_numbers(const Graph& graph);

}  // namespace runnel
