#pragma once

#include "engine/graph/graph.h"
#include "engine/target/target.h"

/// The passes that run several kernels as one only say what could be one. The cost model says what pays.
namespace runnel {

/// One kernel that could do the work of several.
struct Offer {
  std::vector<size_t> members;  ///< Positions among the graph's nodes, in ascending order.
  Node node;
};

/// Whether the target has a sketch that runs all stages in one region.
bool can_run_as_one(const Computation& computation, const Target& target);

/// For each offer, the milliseconds that it is predicted to save in a run, or 0 if that is too little to go
/// by. Only the prior and the target's facts are asked, so a model always becomes the same tasks on a device.
std::vector<double> predicted_gains(const Graph& graph, const Target& target, std::span<const Offer> offers);

/// The positions of the offers that share no member and together gain most. They must be chains, in the order
/// of their last members.
std::vector<size_t> best_cover(std::span<const Offer> offers, const std::vector<double>& gains);

/// Products of one form that read the same input, such as those for queries, keys and values, become one
/// product with all their columns. Each reader takes its own columns of the result.
void stack_products(Graph& graph, const Target& target);

}  // namespace runnel
