#pragma once

#include "engine/graph/graph.h"

/// The graph passes, in the order in which `partition` runs them.
namespace runnel {

void remove_dead_nodes(Graph& graph);

/// Joins nodes wherever that computes nothing twice. A transpose, slice or broadcast becomes index
/// arithmetic in each reader; an elementwise node moves into its only reader, or becomes the epilogue of a
/// node whose output only it reads.
void fuse(Graph& graph);

/// Stores the images between kernels channels-last. Inputs, results and reshaped values keep the
/// model's own order. A `GraphValue` keeps its logical shape; the computations carry the layout.
void choose_layouts(Graph& graph);

}  // namespace runnel
